"""How a request to the API server fails. It stands apart, so that code can catch it without loading the client."""

from core.errors import UserError


class ApiError(UserError):
    """A request that failed. `code` is the HTTP status, or 0 if the server could not be reached."""

    def __init__(self, code: int, message: str, causes: tuple[str, ...] = (), retry_after: float = 0) -> None:
        super().__init__(message)
        self.code = code
        self.causes = causes
        self.retry_after = retry_after
        """The seconds for which the server asks to be left alone."""

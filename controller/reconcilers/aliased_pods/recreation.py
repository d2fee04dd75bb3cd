from controller.recreation import is_replaced as is_replaced
from controller.recreation import recreate as recreate

"""Deployments, StatefulSets, DaemonSets, Jobs and CronJobs, as far as the rules need them."""

from typing import Any

from core.kube.meta import ObjectMeta, Struct


class RollingUpdate(Struct, frozen=True):
    max_surge: int | str = 0
    max_unavailable: int | str = 0


class Strategy(Struct, frozen=True):
    rolling_update: RollingUpdate | None = None


class JobSpec(Struct, frozen=True):
    template: dict[str, Any] = {}


class JobTemplate(Struct, frozen=True):
    spec: JobSpec = JobSpec()


class WorkloadSpec(Struct, frozen=True):
    template: dict[str, Any] = {}
    job_template: JobTemplate | None = None
    replicas: int = 1
    strategy: Strategy = Strategy()
    update_strategy: Strategy = Strategy()


class Workload(Struct, frozen=True):
    kind: str = ""
    metadata: ObjectMeta = ObjectMeta()
    spec: WorkloadSpec = WorkloadSpec()

    @property
    def template(self) -> dict[str, Any]:
        return self.spec.job_template.spec.template if self.spec.job_template else self.spec.template

    @property
    def template_path(self) -> str:
        return "spec.jobTemplate.spec.template" if self.spec.job_template else "spec.template"

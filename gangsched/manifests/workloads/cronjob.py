"""A CronJob is no run, and is not watched. Each of its Jobs is a workload, which may overlap with the one before."""

from msgspec import field

from gangsched.manifests.meta import Meta, Wire
from gangsched.manifests.workloads.job import JobManifest, JobTemplate
from gangsched.manifests.workloads.templates import owned_by

API_VERSION, NAME = "batch/v1", "CronJob"


class _Spec(Wire):
    job_template: JobTemplate = field(default_factory=JobTemplate)


class CronJobManifest(Wire):
    metadata: Meta
    spec: _Spec = field(default_factory=_Spec)


def next_job(manifest: CronJobManifest) -> JobManifest:
    """The Job of its next run. It has the CronJob's name, and a UID that is made from the CronJob's."""
    meta, written = manifest.metadata, manifest.spec.job_template
    made = Meta(
        name=meta.name,
        namespace=meta.namespace,
        uid=f"{meta.uid}/job",
        labels=written.metadata.labels,
        annotations=written.metadata.annotations,
        owner_references=(owned_by(API_VERSION, NAME, meta),),
    )
    return JobManifest(made, written.spec)

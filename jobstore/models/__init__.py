from jobstore.models.jobs import HasSpec, Job, JobVersion, spec_json
from jobstore.models.templates import CATEGORIES, Category, Tab, Template

__all__ = ["CATEGORIES", "Category", "HasSpec", "Job", "JobVersion", "Tab", "Template", "spec_json"]

from jobstore.models.jobs import HasSpec, Job, JobVersion, spec_json
from jobstore.models.templates import CATEGORIES, Audience, Category, Hardware, Review, Tab, Template

__all__ = [
    "CATEGORIES",
    "Audience",
    "Category",
    "Hardware",
    "HasSpec",
    "Job",
    "JobVersion",
    "Review",
    "Tab",
    "Template",
    "spec_json",
]

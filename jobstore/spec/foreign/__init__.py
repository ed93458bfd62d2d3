"""One reader for each other platform's job file. Each fills a `Reading` with the keys of job.yaml."""

"""Datasets from git, S3 and HDFS. A run fetches the files, and they become a version as it succeeds."""

"""Members' own buckets. The server only signs addresses for them: replicas make the requests."""

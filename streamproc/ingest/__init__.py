"""From any record, request, file or frame to valid events and rejects.

Each source only finds columns. `validation` alone decides what they mean, so a record means the same
everywhere. `records` is the way in for topics and requests, and `files` for files and frames.
"""

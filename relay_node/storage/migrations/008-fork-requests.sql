CREATE TABLE fork_requests (id TEXT PRIMARY KEY, asked_at REAL NOT NULL, request BLOB NOT NULL);

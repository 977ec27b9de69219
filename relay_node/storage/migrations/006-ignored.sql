CREATE TABLE ignored_choices (repository TEXT PRIMARY KEY, choice BLOB NOT NULL);

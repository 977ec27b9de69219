CREATE TABLE turns (
    id TEXT PRIMARY KEY,
    owner TEXT NOT NULL,
    conversation TEXT NOT NULL,
    began REAL NOT NULL,
    ended REAL,
    turn TEXT NOT NULL
);
CREATE INDEX turns_by_owner ON turns (owner);
CREATE INDEX turns_by_conversation ON turns (conversation);

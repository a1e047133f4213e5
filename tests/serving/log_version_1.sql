PRAGMA application_id = 1836217195;
PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE decisions (id TEXT PRIMARY KEY, time REAL, rule_fingerprint TEXT, action TEXT, propensity REAL, inputs TEXT, answer TEXT, wanted TEXT, gain REAL, outcome TEXT);
INSERT INTO "decisions" VALUES('A1',1800000000.0,'9aa639ba37ebdaf1','decline',1.0,'{"id":"A1","x":2}','{"id":"A1","action":"decline","risk":0.040984938304053566,"probabilities":{"bad":0.9590150616959464,"good":0.040984938304053566},"propensity":1.0,"cautions":[],"rule_fingerprint":"9aa639ba37ebdaf1"}',NULL,NULL,'bad');
CREATE TABLE rules (fingerprint TEXT PRIMARY KEY, fields TEXT, classes TEXT, target TEXT);
INSERT INTO "rules" VALUES('9aa639ba37ebdaf1','["x","job"]','["bad","good"]',NULL);
COMMIT;

BEGIN TRANSACTION;
CREATE TABLE headgate_meta (version BIGINT NOT NULL, identity TEXT NOT NULL, revision BIGINT NOT NULL);
INSERT INTO headgate_meta VALUES(1,'822e3a0c45fefd576dbd146f44cf580859d9ca5335cb44ea',4);
CREATE TABLE headgate_keys (
    id TEXT NOT NULL PRIMARY KEY, user_name TEXT NOT NULL, plan TEXT NOT NULL, fields TEXT NOT NULL,
    expires BIGINT NOT NULL, created BIGINT NOT NULL, revoked BIGINT NOT NULL, revision BIGINT NOT NULL
) WITHOUT ROWID;
INSERT INTO headgate_keys VALUES('sha256:7c92350e6c89a32c27e4ac7a','gone','','',0,1798320372,1798320372,3);
INSERT INTO headgate_keys VALUES('sha256:c52eb868816583ec81e6cbf1','Zoë','pro','team=north%20%26%20south',4102444800,1798320372,0,1);
CREATE TABLE headgate_overrides (
    limit_name TEXT NOT NULL, counter_key TEXT NOT NULL, kind TEXT NOT NULL, value TEXT NOT NULL, until BIGINT NOT NULL, revision BIGINT NOT NULL,
    PRIMARY KEY (limit_name, counter_key)
) WITHOUT ROWID;
INSERT INTO headgate_overrides VALUES('calls','user=Zoë','rate','5M/month',0,4);
CREATE TABLE headgate_usage_writers (writer TEXT NOT NULL PRIMARY KEY, sequence BIGINT NOT NULL, seen BIGINT NOT NULL);
INSERT INTO headgate_usage_writers VALUES('w',2,1704067300);
CREATE TABLE headgate_usage_batches (
    writer TEXT NOT NULL, sequence BIGINT NOT NULL, written BIGINT NOT NULL, lines TEXT NOT NULL, PRIMARY KEY (writer, sequence)
);
INSERT INTO headgate_usage_batches VALUES('w',2,1704067300,replace('calls count	1704067200	user=Zoë	2	0	20\n','\n',char(10)));
CREATE TABLE headgate_usage (
    series TEXT NOT NULL, span BIGINT NOT NULL, month BIGINT NOT NULL, counter_key TEXT NOT NULL, start BIGINT NOT NULL,
    requests BIGINT NOT NULL, refused BIGINT NOT NULL, units BIGINT NOT NULL,
    PRIMARY KEY (series, span, month, counter_key, start)
) WITHOUT ROWID;
INSERT INTO headgate_usage VALUES('calls count',3600,648,'user=Zoë',1704067200,7,1,70);
INSERT INTO headgate_usage VALUES('calls count',86400,648,'user=Zoë',1704067200,7,1,70);
INSERT INTO headgate_usage VALUES('calls count all',3600,648,'all',1704067200,7,1,70);
INSERT INTO headgate_usage VALUES('calls count all',86400,648,'all',1704067200,7,1,70);
CREATE TABLE headgate_alerts (
    limit_name TEXT NOT NULL, counter_key TEXT NOT NULL, threshold BIGINT NOT NULL, window_end_ms BIGINT NOT NULL,
    PRIMARY KEY (limit_name, counter_key, threshold)
) WITHOUT ROWID;
INSERT INTO headgate_alerts VALUES('calls','user=Zoë',8000,1706745600000);
CREATE TABLE headgate_webhooks (
    id TEXT NOT NULL PRIMARY KEY, limit_name TEXT NOT NULL, threshold BIGINT NOT NULL, body TEXT NOT NULL,
    created BIGINT NOT NULL, due BIGINT NOT NULL, attempts BIGINT NOT NULL
);
INSERT INTO headgate_webhooks VALUES('msg_1','calls',8000,'{"type":"quota.threshold"}',1704067300,1704067300,0);
CREATE INDEX headgate_keys_by_user ON headgate_keys (user_name, id);
CREATE INDEX headgate_keys_by_revision ON headgate_keys (revision);
CREATE INDEX headgate_overrides_by_revision ON headgate_overrides (revision);
CREATE INDEX headgate_webhooks_by_due ON headgate_webhooks (limit_name, due, threshold);
COMMIT;

-- Times are Unix seconds, with 0 for never. {text} compares bytewise, and {clustered} orders a table by its key.

-- One row. Each change to a key or an override takes the next revision, so that a node fetches only what it has not
-- seen. `identity` tells one database from another.
CREATE TABLE headgate_meta (version BIGINT NOT NULL, identity {text}, revision BIGINT NOT NULL);

-- `id` is the key's fingerprint, and `fields` is written as a form: team=north&region=eu.
-- A revoked key keeps its row, by which the other nodes learn of it.
CREATE TABLE headgate_keys (
    id {text} PRIMARY KEY, user_name {text}, plan {text}, fields {text},
    expires BIGINT NOT NULL, created BIGINT NOT NULL, revoked BIGINT NOT NULL, revision BIGINT NOT NULL
) {clustered};
CREATE INDEX headgate_keys_by_user ON headgate_keys (user_name, id);
CREATE INDEX headgate_keys_by_revision ON headgate_keys (revision);

-- `kind` and `value` are as in the rules: rate, 5M/month. Removing an override empties them.
CREATE TABLE headgate_overrides (
    limit_name {text}, counter_key {text}, kind {text}, value {text}, until BIGINT NOT NULL, revision BIGINT NOT NULL,
    PRIMARY KEY (limit_name, counter_key)
) {clustered};
CREATE INDEX headgate_overrides_by_revision ON headgate_overrides (revision);

-- Usage arrives in batches, which are later summed into headgate_usage. Each process numbers its batches, and the
-- last number is kept, so that a batch sent again is not counted again. A line has these, with tabs between them:
-- series, start of the hour, counter's key, requests, refused, units.
CREATE TABLE headgate_usage_writers (writer {text} PRIMARY KEY, sequence BIGINT NOT NULL, seen BIGINT NOT NULL);
CREATE TABLE headgate_usage_batches (
    writer {text}, sequence BIGINT NOT NULL, written BIGINT NOT NULL, lines {text}, PRIMARY KEY (writer, sequence)
);

-- Sums by the hour and by the day: `span` is 3600 or 86400. `series` is a limit's name and unit, and with ` all` after
-- them it sums every key. `month` counts from January 1970, so that a query reads only the months that it asks for.
CREATE TABLE headgate_usage (
    series {text}, span BIGINT NOT NULL, month BIGINT NOT NULL, counter_key {text}, start BIGINT NOT NULL,
    requests BIGINT NOT NULL, refused BIGINT NOT NULL, units BIGINT NOT NULL,
    PRIMARY KEY (series, span, month, counter_key, start)
) {clustered};

-- The thresholds that were announced, each until its window ends, and the webhooks still to deliver.
CREATE TABLE headgate_alerts (
    limit_name {text}, counter_key {text}, threshold BIGINT NOT NULL, window_end_ms BIGINT NOT NULL,
    PRIMARY KEY (limit_name, counter_key, threshold)
) {clustered};
CREATE TABLE headgate_webhooks (
    id {text} PRIMARY KEY, limit_name {text}, threshold BIGINT NOT NULL, body {text},
    created BIGINT NOT NULL, due BIGINT NOT NULL, attempts BIGINT NOT NULL
);
CREATE INDEX headgate_webhooks_by_due ON headgate_webhooks (limit_name, due, threshold);

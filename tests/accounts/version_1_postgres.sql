CREATE TABLE public.headgate_alerts (
    limit_name text NOT NULL COLLATE pg_catalog."C",
    counter_key text NOT NULL COLLATE pg_catalog."C",
    threshold bigint NOT NULL,
    window_end_ms bigint NOT NULL
);
CREATE TABLE public.headgate_keys (
    id text NOT NULL COLLATE pg_catalog."C",
    user_name text NOT NULL COLLATE pg_catalog."C",
    plan text NOT NULL COLLATE pg_catalog."C",
    fields text NOT NULL COLLATE pg_catalog."C",
    expires bigint NOT NULL,
    created bigint NOT NULL,
    revoked bigint NOT NULL,
    revision bigint NOT NULL
);
CREATE TABLE public.headgate_meta (
    version bigint NOT NULL,
    identity text NOT NULL COLLATE pg_catalog."C",
    revision bigint NOT NULL
);
CREATE TABLE public.headgate_overrides (
    limit_name text NOT NULL COLLATE pg_catalog."C",
    counter_key text NOT NULL COLLATE pg_catalog."C",
    kind text NOT NULL COLLATE pg_catalog."C",
    value text NOT NULL COLLATE pg_catalog."C",
    until bigint NOT NULL,
    revision bigint NOT NULL
);
CREATE TABLE public.headgate_usage (
    series text NOT NULL COLLATE pg_catalog."C",
    span bigint NOT NULL,
    month bigint NOT NULL,
    counter_key text NOT NULL COLLATE pg_catalog."C",
    start bigint NOT NULL,
    requests bigint NOT NULL,
    refused bigint NOT NULL,
    units bigint NOT NULL
);
CREATE TABLE public.headgate_usage_batches (
    writer text NOT NULL COLLATE pg_catalog."C",
    sequence bigint NOT NULL,
    written bigint NOT NULL,
    lines text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE public.headgate_usage_writers (
    writer text NOT NULL COLLATE pg_catalog."C",
    sequence bigint NOT NULL,
    seen bigint NOT NULL
);
CREATE TABLE public.headgate_webhooks (
    id text NOT NULL COLLATE pg_catalog."C",
    limit_name text NOT NULL COLLATE pg_catalog."C",
    threshold bigint NOT NULL,
    body text NOT NULL COLLATE pg_catalog."C",
    created bigint NOT NULL,
    due bigint NOT NULL,
    attempts bigint NOT NULL
);
INSERT INTO public.headgate_alerts VALUES ('calls', 'user=Zoë', 8000, 1706745600000);
INSERT INTO public.headgate_keys VALUES ('sha256:c52eb868816583ec81e6cbf1', 'Zoë', 'pro', 'team=north%20%26%20south', 4102444800, 1798320373, 0, 1);
INSERT INTO public.headgate_keys VALUES ('sha256:7c92350e6c89a32c27e4ac7a', 'gone', '', '', 0, 1798320373, 1798320373, 3);
INSERT INTO public.headgate_meta VALUES (1, '66c86850b1f58af9fc8e9e6b10f0ac737b1322cacee7d758', 4);
INSERT INTO public.headgate_overrides VALUES ('calls', 'user=Zoë', 'rate', '5M/month', 0, 4);
INSERT INTO public.headgate_usage VALUES ('calls count', 3600, 648, 'user=Zoë', 1704067200, 7, 1, 70);
INSERT INTO public.headgate_usage VALUES ('calls count', 86400, 648, 'user=Zoë', 1704067200, 7, 1, 70);
INSERT INTO public.headgate_usage VALUES ('calls count all', 3600, 648, 'all', 1704067200, 7, 1, 70);
INSERT INTO public.headgate_usage VALUES ('calls count all', 86400, 648, 'all', 1704067200, 7, 1, 70);
INSERT INTO public.headgate_usage_batches VALUES ('w', 2, 1704067300, 'calls count	1704067200	user=Zoë	2	0	20
');
INSERT INTO public.headgate_usage_writers VALUES ('w', 2, 1704067300);
INSERT INTO public.headgate_webhooks VALUES ('msg_1', 'calls', 8000, '{"type":"quota.threshold"}', 1704067300, 1704067300, 0);
ALTER TABLE ONLY public.headgate_alerts
    ADD CONSTRAINT headgate_alerts_pkey PRIMARY KEY (limit_name, counter_key, threshold);
ALTER TABLE ONLY public.headgate_keys
    ADD CONSTRAINT headgate_keys_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.headgate_overrides
    ADD CONSTRAINT headgate_overrides_pkey PRIMARY KEY (limit_name, counter_key);
ALTER TABLE ONLY public.headgate_usage_batches
    ADD CONSTRAINT headgate_usage_batches_pkey PRIMARY KEY (writer, sequence);
ALTER TABLE ONLY public.headgate_usage
    ADD CONSTRAINT headgate_usage_pkey PRIMARY KEY (series, span, month, counter_key, start);
ALTER TABLE ONLY public.headgate_usage_writers
    ADD CONSTRAINT headgate_usage_writers_pkey PRIMARY KEY (writer);
ALTER TABLE ONLY public.headgate_webhooks
    ADD CONSTRAINT headgate_webhooks_pkey PRIMARY KEY (id);
CREATE INDEX headgate_keys_by_revision ON public.headgate_keys USING btree (revision);
CREATE INDEX headgate_keys_by_user ON public.headgate_keys USING btree (user_name, id);
CREATE INDEX headgate_overrides_by_revision ON public.headgate_overrides USING btree (revision);
CREATE INDEX headgate_webhooks_by_due ON public.headgate_webhooks USING btree (limit_name, due, threshold);

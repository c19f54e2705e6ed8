--
-- PostgreSQL database dump
--


-- Dumped from database version 18.6
-- Dumped by pg_dump version 18.6

SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET transaction_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;

SET default_tablespace = '';

SET default_table_access_method = heap;

--
-- Name: actions; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.actions (
    ordinal bigint NOT NULL,
    taken_at bigint NOT NULL,
    action text NOT NULL,
    namespace text NOT NULL,
    detail text NOT NULL
);


--
-- Name: bars; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.bars (
    namespace text NOT NULL,
    barred_at bigint NOT NULL
);


--
-- Name: log_ends; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.log_ends (
    tenant text NOT NULL,
    cursor bigint NOT NULL,
    dropped_cursor bigint NOT NULL,
    dropped_us bigint
);


--
-- Name: logs; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.logs (
    tenant text NOT NULL,
    cursor bigint NOT NULL,
    function_uid text NOT NULL,
    time_us bigint NOT NULL,
    stream text NOT NULL,
    request_id text,
    message text NOT NULL
);


--
-- Name: runs; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.runs (
    schedule text NOT NULL,
    tick bigint NOT NULL,
    claimant bigint NOT NULL,
    status bigint,
    error text,
    duration_ms bigint
);


--
-- Name: schema_steps; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.schema_steps (
    taken_at timestamp with time zone DEFAULT now()
);


--
-- Name: tokens; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.tokens (
    id text NOT NULL,
    hash text NOT NULL,
    tenant text NOT NULL,
    namespace text NOT NULL,
    name text NOT NULL,
    created_at bigint NOT NULL,
    expires_at bigint,
    ordinal bigint DEFAULT 0 NOT NULL
);


--
-- Name: usage; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.usage (
    book text NOT NULL,
    tenant text NOT NULL,
    start bigint NOT NULL,
    function text NOT NULL,
    namespace text NOT NULL,
    calls bigint NOT NULL,
    errors bigint NOT NULL,
    cold_starts bigint NOT NULL,
    run_us bigint NOT NULL,
    max_us bigint NOT NULL,
    bytes_in bigint NOT NULL,
    bytes_out bigint NOT NULL,
    memory_mib_ms bigint NOT NULL
);


--
-- Name: usage_senders; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.usage_senders (
    sender text NOT NULL,
    batch bigint NOT NULL,
    heard_at bigint NOT NULL
);


--
-- Data for Name: actions; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.actions VALUES (1, 1798230142, 'create', 'fission-fdee430d40bd57de', 'in the realm operator');
INSERT INTO public.actions VALUES (2, 1798230142, 'quota', 'fission-fdee430d40bd57de', 'functions=7');
INSERT INTO public.actions VALUES (3, 1798230142, 'create', 'fission-81b637d8fcd2c6da', 'in the realm operator');
INSERT INTO public.actions VALUES (4, 1798230143, 'delete', 'fission-81b637d8fcd2c6da', 'with its namespace');


--
-- Data for Name: bars; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.bars VALUES ('fission-81b637d8fcd2c6da', 1798230143);


--
-- Data for Name: log_ends; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.log_ends VALUES ('abe6901e-41df-4e9e-8dab-83e3cf1ca850', 477, 0, NULL);


--
-- Data for Name: logs; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.logs VALUES ('abe6901e-41df-4e9e-8dab-83e3cf1ca850', 169, '0f9062eb-570c-4d3a-b42b-54e028ba20ce', 1798230143417078, 'platform', NULL, 'cold start: an instance loaded in 16.1 ms');
INSERT INTO public.logs VALUES ('abe6901e-41df-4e9e-8dab-83e3cf1ca850', 337, '6dba10d4-2d90-4406-b1ca-945f94a53b81', 1798230143789615, 'platform', '2a6cd7fa471a1722c78877eac92a5ff7', 'cold start: an instance loaded in 6.5 ms');
INSERT INTO public.logs VALUES ('abe6901e-41df-4e9e-8dab-83e3cf1ca850', 477, '0f9062eb-570c-4d3a-b42b-54e028ba20ce', 1798230145014756, 'stdout', 'cfa0811ac22ab21b1041c25cbc550e68', 'printed then');


--
-- Data for Name: runs; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.runs VALUES ('2f484599-491a-4858-a656-e2c7953a7c74', 1798230145, 956739366, 200, NULL, 3);


--
-- Data for Name: schema_steps; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.schema_steps VALUES ('2026-12-25 20:22:20.204058+00');
INSERT INTO public.schema_steps VALUES ('2026-12-25 20:22:20.204058+00');


--
-- Data for Name: tokens; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.tokens VALUES ('abed1c84bc7e', '19763f09af36cefd545738afd41ebc5ef861a41203451c6b040571965a6387af', 'abe6901e-41df-4e9e-8dab-83e3cf1ca850', 'fission-fdee430d40bd57de', 'operator', 1798230142, NULL, 1);


--
-- Data for Name: usage; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.usage VALUES ('minutes', 'abe6901e-41df-4e9e-8dab-83e3cf1ca850', 1798230120, 'archived', 'fission-fdee430d40bd57de', 1, 0, 1, 12450, 12450, 0, 6, 0);
INSERT INTO public.usage VALUES ('hours', 'abe6901e-41df-4e9e-8dab-83e3cf1ca850', 1798228800, 'archived', 'fission-fdee430d40bd57de', 1, 0, 1, 12450, 12450, 0, 6, 0);
INSERT INTO public.usage VALUES ('minutes', 'abe6901e-41df-4e9e-8dab-83e3cf1ca850', 1798230120, 'inline', 'fission-fdee430d40bd57de', 1, 0, 0, 2689, 2689, 0, 11, 0);
INSERT INTO public.usage VALUES ('minutes', 'abe6901e-41df-4e9e-8dab-83e3cf1ca850', 1798230120, '', 'fission-fdee430d40bd57de', 0, 0, 0, 0, 0, 0, 0, 2098176);
INSERT INTO public.usage VALUES ('hours', 'abe6901e-41df-4e9e-8dab-83e3cf1ca850', 1798228800, 'inline', 'fission-fdee430d40bd57de', 1, 0, 0, 2689, 2689, 0, 11, 0);
INSERT INTO public.usage VALUES ('hours', 'abe6901e-41df-4e9e-8dab-83e3cf1ca850', 1798228800, '', 'fission-fdee430d40bd57de', 0, 0, 0, 0, 0, 0, 0, 2098176);


--
-- Data for Name: usage_senders; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.usage_senders VALUES ('85e713cc980c236b0311e3ac76649113', 2, 1798230146);


--
-- Name: actions actions_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.actions
    ADD CONSTRAINT actions_pkey PRIMARY KEY (ordinal);


--
-- Name: bars bars_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.bars
    ADD CONSTRAINT bars_pkey PRIMARY KEY (namespace);


--
-- Name: log_ends log_ends_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.log_ends
    ADD CONSTRAINT log_ends_pkey PRIMARY KEY (tenant);


--
-- Name: logs logs_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.logs
    ADD CONSTRAINT logs_pkey PRIMARY KEY (tenant, cursor);


--
-- Name: runs runs_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.runs
    ADD CONSTRAINT runs_pkey PRIMARY KEY (schedule, tick);


--
-- Name: tokens tokens_hash_key; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.tokens
    ADD CONSTRAINT tokens_hash_key UNIQUE (hash);


--
-- Name: tokens tokens_tenant_id_key; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.tokens
    ADD CONSTRAINT tokens_tenant_id_key UNIQUE (tenant, id);


--
-- Name: usage usage_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.usage
    ADD CONSTRAINT usage_pkey PRIMARY KEY (book, tenant, start, function);


--
-- Name: usage_senders usage_senders_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.usage_senders
    ADD CONSTRAINT usage_senders_pkey PRIMARY KEY (sender);


--
-- Name: logs_by_age; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX logs_by_age ON public.logs USING btree (time_us);


--
-- Name: logs_of_function; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX logs_of_function ON public.logs USING btree (tenant, function_uid, cursor);


--
-- Name: usage_by_age; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX usage_by_age ON public.usage USING btree (book, start);


--
-- PostgreSQL database dump complete
--



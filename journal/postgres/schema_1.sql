-- Version 1 of the schema. docs/stored-format.md describes it. A released file never changes.
--
-- Ids and names are bytea, so that neither the database's encoding nor its collation matters. Times are
-- microseconds since 1970. Every change is one statement, so a client that stalls holds no lock.

CREATE TABLE perdure.runs (
  id bytea PRIMARY KEY,
  dag bytea NOT NULL,
  created_at bigint NOT NULL,
  state bigint NOT NULL,
  open_interrupts bigint NOT NULL,
  purged bigint NOT NULL,
  details bytea NOT NULL,
  sequence bigint NOT NULL,
  epoch bigint NOT NULL,
  hash bytea NOT NULL
) WITH (fillfactor = 70);
CREATE INDEX runs_by_state ON perdure.runs (state, purged, created_at, id);
CREATE INDEX runs_by_dag ON perdure.runs (dag, state, purged, created_at, id);
CREATE INDEX runs_asking ON perdure.runs (state, purged, created_at, id) WHERE open_interrupts > 0;

CREATE TABLE perdure.records (
  sequence bigint NOT NULL,
  epoch bigint NOT NULL,
  time bigint NOT NULL,
  version bigint NOT NULL,
  channel bigint NOT NULL,
  task bigint NOT NULL,
  indexed_task bigint NOT NULL,  -- 0 in channel 0.
  run bytea NOT NULL,
  actor bytea NOT NULL,
  previous bytea NOT NULL,
  content_digest bytea NOT NULL,
  salt bytea,
  content bytea,
  PRIMARY KEY (run, channel, indexed_task, sequence)
);

-- Members add to different shards, so that their commits do not wait for each other.
CREATE TABLE perdure.counts (
  scope bytea,  -- Empty for all DAGs, or 'd' and a DAG's id.
  state bigint,
  shard bigint,
  runs bigint NOT NULL,
  PRIMARY KEY (scope, state, shard)
) WITH (fillfactor = 50);

CREATE TABLE perdure.cells (name bytea PRIMARY KEY, value bytea NOT NULL);
CREATE TABLE perdure.mailboxes (run bytea PRIMARY KEY, posted bigint NOT NULL);
CREATE TABLE perdure.messages (run bytea, number bigint, body bytea NOT NULL, PRIMARY KEY (run, number));

CREATE TABLE perdure.members (
  id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  kind text NOT NULL,
  name bytea NOT NULL,
  expires_at timestamptz NOT NULL,
  commits bigint NOT NULL DEFAULT 0  -- Tells a member whether a commit whose reply it lost was made.
) WITH (fillfactor = 20);

CREATE TABLE perdure.holds (
  name bytea PRIMARY KEY,
  member bigint,
  turn bigint NOT NULL,
  lane bytea,  -- Null unless it is a run's.
  age bigint NOT NULL DEFAULT 0
);
CREATE INDEX holds_by_member ON perdure.holds (member) WHERE member IS NOT NULL;
CREATE INDEX holds_on_offer ON perdure.holds (age, name) WHERE member IS NULL;

CREATE TABLE perdure.slots (
  gate bytea,
  member bigint,
  used bigint NOT NULL,
  queued bigint NOT NULL,
  rank bigint,  -- With age, the place of its wish for one more.
  age bigint,
  PRIMARY KEY (gate, member)
) WITH (fillfactor = 30);

CREATE TABLE perdure.watches (member bigint, subject bytea, PRIMARY KEY (member, subject));

CREATE FUNCTION perdure.tell(topic text) RETURNS void LANGUAGE sql AS $$
  SELECT pg_notify('perdure', '0 0 ' || topic || ' ')
$$;

CREATE FUNCTION perdure.stop(code text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  RAISE EXCEPTION USING ERRCODE = code, MESSAGE = CASE code
    WHEN 'PD001' THEN 'another member changed a row first, so the commit is planned again'
    WHEN 'PD002' THEN 'its lease has run out'
    ELSE 'the database has lost commits that it had acknowledged' END;
END $$;

-- Keeps the member from being removed before the statement ends.
CREATE FUNCTION perdure.check_lease(me bigint) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  PERFORM FROM perdure.members WHERE id = me AND expires_at > clock_timestamp() FOR KEY SHARE;
  IF NOT FOUND THEN PERFORM perdure.stop('PD002'); END IF;
END $$;

CREATE FUNCTION perdure.remove_member(gone bigint) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  DELETE FROM perdure.members WHERE id = gone;
  DELETE FROM perdure.holds WHERE member = gone AND lane IS NULL;
  UPDATE perdure.holds SET member = NULL, lane = '', age = 0 WHERE member = gone;
  DELETE FROM perdure.slots WHERE member = gone;
  DELETE FROM perdure.watches WHERE member = gone;
  PERFORM perdure.tell('members');
END $$;

CREATE FUNCTION perdure.remove_expired() RETURNS void LANGUAGE plpgsql AS $$
DECLARE gone record;
BEGIN
  FOR gone IN SELECT id, kind FROM perdure.members WHERE expires_at <= clock_timestamp() FOR UPDATE SKIP LOCKED LOOP
    PERFORM perdure.remove_member(gone.id);
    IF gone.kind <> 'reader' THEN PERFORM perdure.tell('gap'); END IF;
  END LOOP;
END $$;

CREATE FUNCTION perdure.renew(me bigint, lease bigint) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  UPDATE perdure.members SET expires_at = clock_timestamp() + lease * interval '1 microsecond'
    WHERE id = me AND expires_at > clock_timestamp();
  IF NOT FOUND THEN PERFORM perdure.stop('PD002'); END IF;
END $$;

-- Returns who has the hold now, or 0 if it was let go meanwhile.
CREATE FUNCTION perdure.take(me bigint, wanted bytea, my_turn bigint, new_lane bytea) RETURNS bigint
LANGUAGE plpgsql AS $$
DECLARE holder bigint;
BEGIN
  SELECT member INTO holder FROM perdure.holds WHERE name = wanted;
  IF holder <> me THEN RETURN holder; END IF;
  PERFORM perdure.check_lease(me);
  INSERT INTO perdure.holds AS h (name, member, turn, lane) VALUES (wanted, me, my_turn, new_lane)
    ON CONFLICT (name) DO UPDATE SET member = me, turn = my_turn WHERE h.member IS NULL OR h.member = me;
  RETURN coalesce((SELECT member FROM perdure.holds WHERE name = wanted), 0);
END $$;

CREATE FUNCTION perdure.share(me bigint, g bytea, in_use bigint, waiting bigint, size bigint, my_rank bigint,
                              my_age bigint) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE before perdure.slots; granted boolean;
BEGIN
  PERFORM pg_advisory_xact_lock(1885696612, hashtext(encode(g, 'hex')));
  SELECT * INTO before FROM perdure.slots WHERE gate = g AND member = me;
  SELECT coalesce(coalesce(sum(used), 0) + count(*) FILTER (WHERE (rank, age, member) < (my_rank, my_age, me))
                  + in_use < size, false)
    INTO granted FROM perdure.slots WHERE gate = g AND member <> me;
  IF granted THEN
    in_use := in_use + 1;
    my_rank := NULL;
    my_age := NULL;
  END IF;
  IF (coalesce(before.used, 0), coalesce(before.queued, 0), before.rank, before.age)
     IS DISTINCT FROM (in_use, waiting, my_rank, my_age) THEN
    PERFORM perdure.check_lease(me);
    IF in_use = 0 AND waiting = 0 AND my_rank IS NULL THEN
      DELETE FROM perdure.slots WHERE gate = g AND member = me;
    ELSE
      INSERT INTO perdure.slots VALUES (g, me, in_use, waiting, my_rank, my_age)
        ON CONFLICT (gate, member) DO UPDATE SET used = in_use, queued = waiting, rank = my_rank, age = my_age;
    END IF;
  END IF;
  IF (before.used > in_use OR before.rank IS NOT NULL AND (before.rank, before.age) IS DISTINCT FROM (my_rank, my_age))
     AND EXISTS (SELECT FROM perdure.slots WHERE gate = g AND member <> me AND rank IS NOT NULL) THEN
    PERFORM perdure.tell('slots');
  END IF;
  RETURN granted::int;
END $$;

CREATE FUNCTION perdure.watch(me bigint, wanted bytea, exact bigint) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  IF exact = 1 THEN PERFORM pg_advisory_xact_lock(1885696611, 1); END IF;
  PERFORM perdure.check_lease(me);
  INSERT INTO perdure.watches VALUES (me, wanted) ON CONFLICT DO NOTHING;
END $$;

-- A commit is one SELECT of begin_commit and then those of the put_ functions that it needs, in this order.
-- Each checks that the rows are as the member believed when it planned the commit.

-- Returns the other members' watches, one a line.
CREATE FUNCTION perdure.begin_commit(me bigint, made bigint) RETURNS bytea LANGUAGE plpgsql AS $$
BEGIN
  PERFORM pg_advisory_xact_lock_shared(1885696611, 1);
  UPDATE perdure.members SET commits = made + 1 WHERE id = me AND commits = made AND expires_at > clock_timestamp();
  IF NOT FOUND THEN
    PERFORM perdure.check_lease(me);
    PERFORM perdure.stop('PD003');
  END IF;
  RETURN (SELECT string_agg((member || ' ')::bytea || subject, '\x0a') FROM perdure.watches WHERE member <> me);
END $$;

CREATE FUNCTION perdure.put_cells(names bytea[], befores bytea[], afters bytea[]) RETURNS void LANGUAGE plpgsql AS $$
DECLARE c record;
BEGIN
  FOR c IN SELECT * FROM unnest(names, befores, afters) AS u(name, before, after) LOOP
    IF c.before IS NULL AND c.after IS NULL THEN
      PERFORM WHERE NOT EXISTS (SELECT FROM perdure.cells WHERE name = c.name);
    ELSIF c.before IS NULL THEN
      INSERT INTO perdure.cells VALUES (c.name, c.after) ON CONFLICT DO NOTHING;
    ELSIF c.after IS NULL THEN
      DELETE FROM perdure.cells WHERE name = c.name AND value = c.before;
    ELSE
      UPDATE perdure.cells SET value = c.after WHERE name = c.name AND value = c.before;
    END IF;
    IF NOT FOUND THEN PERFORM perdure.stop('PD001'); END IF;
  END LOOP;
END $$;

CREATE FUNCTION perdure.put_new_runs(bytea[], bytea[], bigint[], bigint[], bigint[], bigint[], bytea[], bigint[],
                                     bigint[], bytea[]) RETURNS void LANGUAGE plpgsql AS $$
DECLARE made bigint;
BEGIN
  INSERT INTO perdure.runs SELECT * FROM unnest($1, $2, $3, $4, $5, $6, $7, $8, $9, $10) ON CONFLICT DO NOTHING;
  GET DIAGNOSTICS made = ROW_COUNT;
  IF made < cardinality($1) THEN PERFORM perdure.stop('PD001'); END IF;
END $$;

-- This is the fence: a run's head moves only from the hash and epoch that its writer knew.
CREATE FUNCTION perdure.put_heads(bytea[], bytea[], bigint[], bigint[], bigint[], bigint[], bigint[], bytea[],
                                  bigint[], bigint[], bytea[]) RETURNS void LANGUAGE plpgsql AS $$
DECLARE moved bigint;
BEGIN
  UPDATE perdure.runs r
    SET state = coalesce(u.state, r.state), open_interrupts = coalesce(u.open_interrupts, r.open_interrupts),
        purged = coalesce(u.purged, r.purged), details = coalesce(u.details, r.details),
        sequence = u.sequence, epoch = u.epoch, hash = u.hash
    FROM unnest($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11)
      AS u(id, old_hash, old_epoch, old_state, state, open_interrupts, purged, details, sequence, epoch, hash)
    WHERE r.id = u.id AND (r.hash, r.epoch, r.state) IS NOT DISTINCT FROM (u.old_hash, u.old_epoch, u.old_state);
  GET DIAGNOSTICS moved = ROW_COUNT;
  IF moved < cardinality($1) THEN PERFORM perdure.stop('PD001'); END IF;
END $$;

CREATE FUNCTION perdure.put_purges(purged_runs bytea[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  UPDATE perdure.records SET salt = NULL, content = NULL WHERE run = ANY (purged_runs);
END $$;

CREATE FUNCTION perdure.put_records(bigint[], bigint[], bigint[], bigint[], bigint[], bigint[], bigint[], bytea[],
                                    bytea[], bytea[], bytea[], bytea[], bytea[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO perdure.records SELECT * FROM unnest($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13);
END $$;

-- A row posts its body, or without one takes the messages up to its number.
CREATE FUNCTION perdure.put_mail(bytea[], bytea[], bigint[]) RETURNS void LANGUAGE plpgsql AS $$
DECLARE m record; next bigint;
BEGIN
  FOR m IN SELECT * FROM unnest($1, $2, $3) AS u(run, body, through) LOOP
    IF m.body IS NULL THEN
      DELETE FROM perdure.messages WHERE run = m.run AND number <= m.through;
    ELSE
      INSERT INTO perdure.mailboxes AS b VALUES (m.run, 1)
        ON CONFLICT (run) DO UPDATE SET posted = b.posted + 1 RETURNING posted INTO next;
      INSERT INTO perdure.messages VALUES (m.run, next, m.body);
    END IF;
  END LOOP;
END $$;

CREATE FUNCTION perdure.put_counts(bytea[], bigint[], bigint[], bigint[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO perdure.counts AS c SELECT * FROM unnest($1, $2, $3, $4)
    ON CONFLICT (scope, state, shard) DO UPDATE SET runs = c.runs + excluded.runs;
END $$;

-- The changes are 0 take, 1 drop, 2 leave and 3 offer.
CREATE FUNCTION perdure.put_holds(bigint[], bytea[], bigint[], bigint[], bytea[], bigint[]) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE h record;
BEGIN
  FOR h IN SELECT * FROM unnest($1, $2, $3, $4, $5, $6) AS u(me, name, turn, change, lane, age) LOOP
    IF h.change = 0 THEN
      INSERT INTO perdure.holds (name, member, turn, lane) VALUES (h.name, h.me, h.turn, h.lane);
    ELSIF h.change = 1 OR h.lane IS NULL THEN
      DELETE FROM perdure.holds WHERE name = h.name AND (member, turn) IS NOT DISTINCT FROM (h.me, h.turn);
    ELSE
      UPDATE perdure.holds
        SET member = NULL, lane = CASE h.change WHEN 3 THEN h.lane ELSE lane END,
            age = CASE h.change WHEN 3 THEN h.age ELSE age END
        WHERE name = h.name AND (member, turn) IS NOT DISTINCT FROM (h.me, h.turn);
      PERFORM perdure.tell('work');
    END IF;
  END LOOP;
END $$;

CREATE FUNCTION perdure.put_notices(bytea[], bytea[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  PERFORM pg_notify(encode(channel, 'escape'), encode(payload, 'escape')) FROM unnest($1, $2) AS u(channel, payload);
END $$;

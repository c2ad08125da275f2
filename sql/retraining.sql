-- Choosing the rows on which two versions are compared. {rows} has a row for each labelled target.
-- OFFSET 0 lets Citus send a temp table to its workers.

-- name: seen
-- $1 and $2 are the hashes of the keys and labels that the current version was trained on.
CREATE TEMP TABLE crossmine_seen ON COMMIT DROP AS
SELECT * FROM unnest($1::int8[], $2::int8[]) seen (key_hash, label_hash);

-- name: count
-- A row is new if that version did not see it, though its sample would have taken it. Old rows that
-- were merely not sampled must not judge: they would be of the common classes only.
SELECT count(*) FILTER (WHERE seen.key_hash IS NULL AND draw < {rate}),
       coalesce(avg((seen.label_hash <> r.label_hash)::int), 0)::float8 AS relabelled
FROM {rows} r LEFT JOIN (TABLE crossmine_seen OFFSET 0) seen USING (key_hash);

-- name: judges
-- Of each class's new rows, half judge and half are left for the challenger to learn from.
CREATE TEMP TABLE crossmine_judge ON COMMIT DROP AS
SELECT row_number() OVER (ORDER BY key_hash) AS id, *,
       total / least(ceil(total / 2.0), {most})::float8 / {rate} AS weight
FROM (
    SELECT r.*, count(*) OVER (PARTITION BY {group}) AS total,
           row_number() OVER (PARTITION BY {group} ORDER BY hashint8extended(key_hash, {salt})) AS place
    FROM {rows} r
    WHERE draw < {rate}
      AND NOT EXISTS (SELECT FROM (TABLE crossmine_seen OFFSET 0) seen WHERE seen.key_hash = r.key_hash)
) unseen
WHERE place <= least(ceil(total / 2.0), {most});

-- name: judged_before
SELECT EXISTS (SELECT FROM {schema}.run
               WHERE model = $1 AND challenger IS NOT NULL AND counts ->> 'fingerprint' = $2);

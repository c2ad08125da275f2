-- Hashes of a few source rows, kept between runs. $1 is a model, and $2 the start of its record.

-- name: choose
(SELECT {columns} FROM {newest} WHERE {has_come} ORDER BY {time} DESC LIMIT {most})
UNION
(SELECT {columns} FROM {any_age} WHERE {has_come} ORDER BY {identity} LIMIT {most});

-- name: forget
-- All but the first of each table.
DELETE FROM {schema}.witness w
WHERE model = $1 AND (since <> $2 OR kept_at > (
    SELECT min(kept_at) FROM {schema}.witness WHERE model = $1 AND since = $2 AND source = w.source
));

-- name: keep
INSERT INTO {schema}.witness (model, since, source, columns, hashes) VALUES ($1, $2, $3, $4::text[], $5);

-- name: kept
SELECT source, columns, hashes, kept_at::date::text FROM {schema}.witness
WHERE model = $1 AND since = $2 ORDER BY kept_at;

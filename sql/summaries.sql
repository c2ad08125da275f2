-- Sums up a relation's rows for each target. Numbers are sent as binary arrays, whose elements are
-- in the same order in every column of a row: see crossmine/database/arrays.py.

-- name: features
SELECT {ids}, {packed}
FROM (SELECT id, {features} FROM {rows} {group}) summaries;

-- name: newest_rows
(SELECT *, rank() OVER (PARTITION BY id ORDER BY age) AS place FROM {relation} r) r WHERE place <= {most}

-- name: cells
-- A row for each value of each of several columns. `kind` numbers the columns.
SELECT id, kind, value, coalesce(hashtextextended(value, kind), kind) AS hash
FROM {relation} r, LATERAL (VALUES {cells}) cell (kind, value, wanted)
WHERE wanted;

-- name: support
-- How many targets have each value.
SELECT {hashes}, {targets}
FROM (
    SELECT hash, count(*) AS targets
    FROM (SELECT DISTINCT hash, id FROM ({cells}) cell) pairs
    GROUP BY hash
) counted;

-- name: tally
-- The targets that have each value, and how often.
SELECT kind, value, {ids}, {counts}
FROM (SELECT kind, value, id, count(*) AS n FROM ({rows}) r (id, kind, value) GROUP BY 1, 2, 3) counted
GROUP BY kind, value;

-- name: commonest
-- The keys that most rows have, with their shares.
SELECT {key}, (count(*) / sum(count(*)) OVER ())::float8 {rows} GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT {most};

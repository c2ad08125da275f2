-- Choosing the targets whose IDs are propagated. {rows} has a row for each labelled target.

-- name: classes
-- The sum changes whenever a key or its label does.
SELECT {group}::text, count(*), sum(hashint8extended(key_hash, label_hash))
FROM {rows} r
GROUP BY 1 LIMIT {most};

-- name: draw
-- A uniform number that depends only on the key and the seed.
(hashint8extended({key_hash}, {seed}) & 4294967295) / 4294967296::float8 AS draw

-- name: sample
-- Dividing by the class's rate keeps `draw` uniform, so every prefix of the IDs is a fair sample too.
CREATE TEMP TABLE crossmine_target ON COMMIT DROP AS
SELECT (row_number() OVER (ORDER BY draw / {rate}, {key}))::int - 1 AS id, *, {class} AS class
FROM {rows} r
WHERE draw < {rate};

-- name: describe
-- Folds and groups are returned as ranks: the learner needs to tell them apart, and no more.
SELECT array_agg(class ORDER BY id), {numbers}, array_agg(part ORDER BY id)
FROM (SELECT id, class, label, {part} AS part FROM crossmine_target) t;

-- name: hashes
SELECT string_agg(int8send(key_hash), '' ORDER BY id), string_agg(int8send(label_hash), '' ORDER BY id)
FROM crossmine_target;

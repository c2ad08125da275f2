-- Reading and writing pattern sets, whose tables are declared in crossmine/serving/tables.py.

-- name: list
SELECT name, definition ->> 'table', definition ->> 'query',
       (SELECT count(*) FROM {schema}.pattern WHERE pattern_set = name), mined_at
FROM {schema}.pattern_set
ORDER BY name;

-- name: definition
SELECT definition::text FROM {schema}.pattern_set WHERE name = $1;

-- name: patterns
SELECT pattern FROM {schema}.pattern WHERE pattern_set = $1;

-- name: lock
-- Creates the set if it is new. Its row stays locked.
INSERT INTO {schema}.pattern_set AS s VALUES ($1, '{{}}', '{{}}', '{{}}', now())
ON CONFLICT (name) DO UPDATE SET name = s.name;

-- name: clear
DELETE FROM {schema}.pattern WHERE pattern_set = $1;

-- name: fill
WITH described AS (
    UPDATE {schema}.pattern_set
    SET definition = $3::json, sets = $4::text[], sizes = $5::int8[], mined_at = now()
    WHERE name = $1
)
INSERT INTO {schema}.pattern
SELECT $1, number, pattern, counts, most_general, most_specific
FROM ROWS FROM (
    jsonb_to_recordset($2::jsonb) AS (pattern text, counts int8[], most_general boolean, most_specific boolean)
) WITH ORDINALITY solution (pattern, counts, most_general, most_specific, number);

-- name: view
SELECT pattern, {counts}, most_general, most_specific
FROM {schema}.pattern
WHERE pattern_set = {name};

-- name: drop
DELETE FROM {schema}.pattern_set WHERE name = $1;

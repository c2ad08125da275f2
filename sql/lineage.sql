-- The definitions through which a column is traced to those that it is computed from.

-- name: definition
-- A relation's columns, and the SQL of its query or of its generated columns.
SELECT coalesce(pg_partition_root($1::oid)::oid, $1::oid),
       ARRAY(SELECT attname::text FROM pg_attribute
             WHERE attrelid = $1::oid AND attnum > 0 AND NOT attisdropped ORDER BY attnum),
       pg_get_viewdef($1::oid),
       (SELECT jsonb_object_agg(attname, pg_get_expr(adbin, adrelid))
        FROM pg_attrdef JOIN pg_attribute ON attrelid = adrelid AND attnum = adnum
        WHERE adrelid = $1::oid AND attgenerated <> '');

-- name: relation
-- The one named $2 in schema $1, or on the search path. Unlike a cast, this needs no privilege.
SELECT c.oid FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE c.relname = $2::text::name AND coalesce(n.nspname = $1::text::name, pg_table_is_visible(c.oid));

-- name: relations
-- The users' relations with any of the names $1.
SELECT c.oid FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE c.relname = ANY ($1::text[]::name[]) AND c.relkind IN ('r', 'p', 'v', 'm', 'f')
  AND n.nspname !~ '^pg_' AND n.nspname <> 'information_schema';

-- name: functions
-- The kind of each function with any of the names $1, and its code if it is a user's.
SELECT p.prokind::text,
       CASE WHEN p.pronamespace <> 'pg_catalog'::regnamespace AND l.lanname NOT IN ('c', 'internal')
            THEN coalesce(pg_get_function_sqlbody(p.oid), p.prosrc) END
FROM pg_proc p JOIN pg_language l ON l.oid = p.prolang
WHERE p.proname = ANY ($1::text[]::name[]);

-- name: cutoffs
SELECT (percentile_disc(ARRAY[{shares}]) WITHIN GROUP (ORDER BY cutoff))::text[]
FROM pg_temp.crossmine_labels WHERE label IS NOT NULL;

-- name: effect
-- How many labels stay the same when values are blanked, how many change, and how many targets go.
-- A sum of floats may differ a little with the order of its rows.
SELECT count(*) FILTER (WHERE is_same), count(id) FILTER (WHERE is_same IS NOT TRUE),
       count(*) - count(id)
FROM (
    SELECT blanked.id, abs(blanked.label - plain.label) <= 1e-4 * abs(plain.label) AS is_same
    FROM ({plain}) plain
    LEFT JOIN ({blanked}) blanked ON blanked.id = plain.id AND blanked.cutoff BETWEEN {first} AND {last}
    WHERE plain.cutoff BETWEEN {first} AND {last} AND plain.label IS NOT NULL
) compared;

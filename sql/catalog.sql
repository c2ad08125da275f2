-- What the catalog says of tables. It reads pg_catalog, because information_schema hides
-- constraints from a role that has only SELECT.

-- name: relations
-- Every table-like object outside the system's schemas. `root` differs from `oid` for a partition.
SELECT c.oid, n.nspname::text, c.relname::text, c.relkind::text,
       CASE WHEN c.relispartition THEN pg_partition_root(c.oid)::oid ELSE c.oid END AS root
FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f')
  AND n.nspname !~ '^pg_' AND n.nspname <> 'information_schema'
  -- Rule views are ours, and there can be thousands.
  AND n.nspname <> $1;

-- name: foreign_keys
SELECT k.conrelid,
       ARRAY(SELECT attname::text FROM unnest(k.conkey) WITH ORDINALITY u (number, place)
             JOIN pg_attribute ON attrelid = k.conrelid AND attnum = number ORDER BY place),
       k.confrelid,
       ARRAY(SELECT attname::text FROM unnest(k.confkey) WITH ORDINALITY u (number, place)
             JOIN pg_attribute ON attrelid = k.confrelid AND attnum = number ORDER BY place),
       -- Whether the last columns are periods. This reads a column that came with PostgreSQL 18.
       to_jsonb(k) @> '{{"conperiod": true}}'
FROM pg_constraint k
WHERE k.contype = 'f';

-- name: tables
SELECT c.oid, obj_description(c.oid, 'pg_class'),
       has_schema_privilege(c.relnamespace, 'USAGE') AND has_any_column_privilege(c.oid, 'SELECT'),
       c.relkind IN ('r', 'p', 'v') AND has_table_privilege(c.oid, 'SELECT') AS lockable,
       c.relrowsecurity OR c.relkind = 'v' AND EXISTS (
           WITH RECURSIVE beneath AS (
               SELECT c.oid
               UNION
               SELECT d.refobjid
               FROM beneath JOIN pg_rewrite r ON r.ev_class = beneath.oid
               JOIN pg_depend d ON d.classid = 'pg_rewrite'::regclass AND d.objid = r.oid
                               AND d.refclassid = 'pg_class'::regclass
           )
           SELECT FROM beneath JOIN pg_class t USING (oid) WHERE t.relrowsecurity
       ) AS row_security,
       c.relkind IN ('r', 'm') AND pg_relation_size(c.oid) <= 16384 AND c.reltuples >= 0 AS tiny,
       (SELECT coalesce(sum(pg_relation_size(part)), 0)::int8
        FROM (SELECT c.oid UNION SELECT relid FROM pg_partition_tree(c.oid)) parts (part)) AS bytes
FROM pg_class c
WHERE c.oid = ANY ($1::oid[]);

-- name: columns
-- With domains followed down to their base types.
WITH RECURSIVE typed AS (
    SELECT attrelid, attnum, attname, attnotnull, attcollation, attidentity, attgenerated,
           atttypid AS type
    FROM pg_attribute
    WHERE attrelid = ANY ($1::oid[]) AND attnum > 0 AND NOT attisdropped
    UNION ALL
    SELECT attrelid, attnum, attname, attnotnull, attcollation, attidentity, attgenerated,
           (SELECT typbasetype FROM pg_type WHERE oid = type)
    FROM typed
    WHERE (SELECT typtype FROM pg_type WHERE oid = type) = 'd'
)
SELECT attrelid, attname::text,
       CASE WHEN t.typtype = 'e' THEN 'enum' ELSE t.typname::text END,
       CASE WHEN t.typname = 'citext' THEN (SELECT nspname::text FROM pg_namespace
                                            WHERE oid = t.typnamespace) END,
       (SELECT ARRAY[(SELECT nspname FROM pg_namespace WHERE oid = collnamespace), collname]::text[]
        FROM pg_collation WHERE oid = attcollation AND collname <> 'default'),
       (SELECT description FROM pg_description
        WHERE objoid = attrelid AND classoid = 'pg_class'::regclass AND objsubid = attnum),
       attnotnull, attidentity <> '', attgenerated <> '',
       has_column_privilege(attrelid, attnum, 'SELECT')
FROM typed, LATERAL (SELECT * FROM pg_type WHERE oid = type OFFSET 0) t
WHERE t.typtype <> 'd'
ORDER BY attrelid, attnum;

-- name: indexes
-- Whole-table indexes that can serve an equality, the primary key first. NULL is an expression.
SELECT i.indrelid, i.indisprimary, i.indisunique,
       ARRAY(SELECT (SELECT attname::text FROM pg_attribute
                     WHERE attrelid = i.indrelid AND attnum = i.indkey[place])
             FROM generate_series(0, i.indnkeyatts - 1) place)
FROM pg_index i
WHERE i.indrelid = ANY ($1::oid[]) AND i.indisvalid AND i.indpred IS NULL
  AND (SELECT amname FROM pg_am WHERE oid = (SELECT relam FROM pg_class WHERE oid = i.indexrelid))
      IN ('btree', 'hash')
ORDER BY i.indisprimary DESC, i.indnkeyatts, 4;

-- name: layout
-- The names and types of the columns of the relation named $1.
SELECT attname::text, format_type(atttypid, atttypmod)
FROM pg_attribute WHERE attrelid = $1::text::regclass AND attnum > 0 AND NOT attisdropped
ORDER BY attnum;

-- name: shards
-- Citus's distributed and reference tables. A view counts as a table of a group of its own, if it
-- reads any: nothing can then be assumed of where its rows are.
WITH RECURSIVE beneath (top, oid) AS (
    SELECT oid, oid FROM pg_class WHERE oid = ANY ($1::oid[]) AND relkind <> 'm'
    UNION
    SELECT top, d.refobjid
    FROM beneath JOIN pg_rewrite r ON r.ev_class = beneath.oid
    JOIN pg_depend d ON d.classid = 'pg_rewrite'::regclass AND d.objid = r.oid
                    AND d.refclassid = 'pg_class'::regclass
)
SELECT DISTINCT ON (top) top,
       CASE WHEN top <> oid THEN '' ELSE column_to_column_name(logicalrelid, partkey) END,
       CASE WHEN top <> oid THEN 0 ELSE colocationid END,
       CASE WHEN top = oid AND partkey IS NOT NULL AND has_table_privilege(oid, 'SELECT')
            THEN citus_relation_size(oid) ELSE 0 END
FROM beneath JOIN pg_dist_partition ON logicalrelid = oid
ORDER BY top;

-- name: type
-- The WHERE clause makes PostgreSQL refuse aggregates and window functions, and the coalesce turns
-- a domain into its base type.
SELECT typname::text FROM pg_type
WHERE oid = (
    SELECT pg_typeof(coalesce((SELECT {expression} FROM {table} WHERE ({expression}) IS NULL LIMIT 0), NULL))
);

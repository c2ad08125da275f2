-- What a load needs to know about the schema ($1) that it replaces.

-- name: relations
-- Tables and views, other than those of an extension.
SELECT c.relname::text, c.relkind::text
FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE n.nspname = $1 AND c.relkind IN ('r', 'p', 'v', 'm', 'f')
  AND NOT EXISTS (SELECT FROM pg_depend
                  WHERE classid = 'pg_class'::regclass AND objid = c.oid AND deptype = 'e');

-- name: shape
SELECT attname::text,
       CASE typname WHEN 'int4' THEN 'integer' WHEN 'int8' THEN 'bigint' WHEN 'bool' THEN 'boolean'
                    ELSE typname::text END
FROM pg_attribute JOIN pg_type t ON t.oid = atttypid
WHERE attrelid = to_regclass($1) AND attnum > 0 AND NOT attisdropped AND attidentity = ''
ORDER BY attnum;

-- name: constraints
-- Statements that strip the tables $2 of their keys and indexes, foreign keys first.
WITH tables AS (
    SELECT c.oid, c.relname = ANY ($2::text[]) AS kept
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE n.nspname = $1
)
SELECT undo
FROM (
    SELECT format('ALTER TABLE %s DROP CONSTRAINT %I', conrelid::regclass, conname) AS undo,
           contype <> 'f' AS later
    FROM pg_constraint JOIN tables t ON t.oid = conrelid
    WHERE conparentid = 0 AND (contype = 'f' OR kept AND contype IN ('p', 'u'))
    UNION ALL
    SELECT format('DROP INDEX IF EXISTS %s', indexrelid::regclass), NULL
    FROM pg_index JOIN tables t ON t.oid = indrelid
    WHERE kept
) statements
ORDER BY later NULLS LAST;

-- Reading and writing the registry, whose tables are declared in crossmine/serving/tables.py.

-- name: revision_table
-- A schema that the user names may hold an application's alembic_version. That table is ours only
-- in our own schema, or where the first release made a registry.
WITH tables AS (
    SELECT relname::text, c.oid FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
    WHERE nspname = $1::text AND relname IN ('crossmine_revision', 'alembic_version', 'run')
), chosen AS (
    SELECT CASE WHEN 'crossmine_revision' IN (SELECT relname FROM tables) THEN 'crossmine_revision'
                WHEN $1::text = 'crossmine' OR EXISTS (
                    SELECT FROM tables JOIN pg_attribute ON attrelid = oid WHERE attname = 'challenger'
                ) THEN 'alembic_version'
                ELSE 'crossmine_revision' END AS name
)
SELECT name, name IN (SELECT relname FROM tables) FROM chosen;

-- name: is_closed
-- Whether the registry in schema $1 exists, and this role may not read its versions.
SELECT NOT has_table_privilege(c.oid, 'SELECT')
FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
WHERE nspname = $1::text AND relname = 'version';

-- name: readable
SELECT jsonb_build_object('task', task, 'model', definition, 'version', version)::text
FROM {schema}.readable WHERE model = $1;

-- name: lock
-- Creates the model if it is new. Its row stays locked, so versions are numbered one at a time.
INSERT INTO {schema}.model AS m (name) VALUES ($1)
ON CONFLICT (name) DO UPDATE SET name = m.name
RETURNING name, current_version, previous_version, detached;

-- name: add_version
WITH added AS (
    INSERT INTO {schema}.version
    SELECT $1, coalesce(max(version), 0) + 1, $2, $3,
           $4::jsonb, $5::jsonb, $6::jsonb, $7::jsonb, $8::jsonb, $9::jsonb
    FROM {schema}.version WHERE model = $1
    RETURNING model, version
), rules AS (
    INSERT INTO {schema}.rule (model, version, rule, class, description, coverage, "precision", points, types)
    SELECT added.model, added.version, r.*
    FROM added, jsonb_to_recordset($10::jsonb) AS r (
        rule int, class text, description text,
        coverage float8, "precision" float8, points float8, types text[]
    )
)
SELECT version FROM added;

-- name: version
-- Going back to an old version must not bring back its access settings.
SELECT jsonb_build_object(
           'task', task - 'serving' || (
               SELECT jsonb_strip_nulls(jsonb_build_object('serving', v.task -> 'serving'))
               FROM {schema}.model m JOIN {schema}.version v ON v.model = m.name
               WHERE m.name = $1 AND v.version = greatest($2, m.newest_served)
           ),
           'model', definition, 'figures', figures, 'counts', counts, 'notes', notes,
           'history', history, 'trained_at', trained_at, 'version', version
       )::text
FROM {schema}.version WHERE model = $1 AND version = $2;

-- name: models
SELECT m.name, m.current_version, m.previous_version, m.detached, latest.version, v.kind,
       v.task ->> 'table', v.trained_at, jsonb_array_length(v.definition -> 'rules'),
       CASE WHEN jsonb_array_length(v.definition -> 'classes') = 2
            THEN v.definition -> 'classes' ->> 1 END
FROM {schema}.model m,
LATERAL (SELECT max(version) AS version FROM {schema}.version WHERE model = m.name) latest,
LATERAL (SELECT * FROM {schema}.version
         WHERE model = m.name AND version = coalesce(m.current_version, latest.version)) v
WHERE m.name = $1 OR $1 IS NULL
ORDER BY m.name;

-- name: history
-- A model's versions, the newest first, each with the retraining that made it, if one did.
SELECT v.version, v.trained_at, v.kind, jsonb_array_length(v.definition -> 'rules'),
       (v.counts ->> 'labelled')::int8, coalesce(v.version = m.current_version AND NOT m.detached, false),
       r.decision || ': ' || r.reason
FROM {schema}.version v JOIN {schema}.model m ON m.name = v.model
LEFT JOIN {schema}.run r ON r.model = v.model AND r.challenger = v.version
WHERE v.model = $1
ORDER BY v.version DESC
LIMIT 50;

-- name: rewritten
-- What the model's latest version left out as rewritten.
SELECT notes ->> 'rewritten' FROM {schema}.version WHERE model = $1 ORDER BY version DESC LIMIT 1;

-- name: serve
UPDATE {schema}.model
SET previous_version = CASE WHEN current_version = $2 THEN previous_version ELSE current_version END,
    current_version = $2, newest_served = greatest(newest_served, $2), detached = false
WHERE name = $1;

-- name: promotable
-- A run that fails after its decision has that at the start of its reason.
SELECT max(version) FROM {schema}.version v
WHERE model = $1 AND NOT EXISTS (
    SELECT FROM {schema}.run WHERE model = $1 AND challenger = v.version
        AND (decision = 'rejected' OR starts_with(reason, 'rejected'))
);

-- name: detach
UPDATE {schema}.model SET detached = current_version IS NOT NULL WHERE name = $1;

-- name: keep_grants
-- Who may read the stable views $2, as role names by schema. An empty name stands for PUBLIC.
-- What was kept for a view that is gone stays.
WITH views AS (
    SELECT nspname::text, relacl, relowner
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace WHERE c.oid = ANY ($2::oid[])
)
UPDATE {schema}.model SET grants = (
    SELECT jsonb_agg(kept) FROM (
        SELECT jsonb_build_array(nspname, coalesce(r.rolname, '')) AS kept
        FROM views, aclexplode(relacl) acl LEFT JOIN pg_roles r ON r.oid = acl.grantee
        WHERE acl.privilege_type = 'SELECT' AND acl.grantee <> relowner
        UNION
        SELECT kept FROM jsonb_array_elements(grants) kept
        WHERE kept ->> 0 NOT IN (SELECT nspname FROM views)
    ) all_kept
)
WHERE name = $1;

-- name: regrant
-- The statements that restore the kept grants in the schemas $2, for the roles that still exist.
SELECT format('GRANT SELECT ON %I.%I TO %s', kept ->> 0, name, coalesce(quote_ident(rolname), 'PUBLIC'))
FROM {schema}.model, jsonb_array_elements(grants) kept LEFT JOIN pg_roles ON rolname = kept ->> 1
WHERE name = $1 AND kept ->> 0 = ANY ($2::text[]) AND (rolname IS NOT NULL OR kept ->> 1 = '');

-- name: start_run
INSERT INTO {schema}.run (model, champion) VALUES ($1, $2) RETURNING id;

-- name: finish_run
UPDATE {schema}.run
SET finished_at = clock_timestamp(), decision = $2, reason = $3, challenger = $4,
    counts = $5::jsonb, figures = $6::jsonb
WHERE id = $1;

-- name: objects
-- The relations and functions of these schemas ($1) whose names start with $2, and their comments.
SELECT n.nspname::text, o.name::text, o.catalog = 'pg_proc', o.oid, obj_description(o.oid, o.catalog)
FROM (
    SELECT oid, relname, relnamespace, 'pg_class'::name FROM pg_class
    UNION ALL
    SELECT oid, proname, pronamespace, 'pg_proc' FROM pg_proc
) o (oid, name, namespace, catalog)
JOIN pg_namespace n ON n.oid = o.namespace
WHERE n.nspname = ANY ($1::text[]) AND starts_with(o.name::text, $2);

-- name: dependents
-- What else depends on the relations $1, or on the functions $2.
WITH ours (class, oid) AS (
    SELECT 'pg_class'::regclass::oid, unnest($1::oid[])
    UNION ALL
    SELECT 'pg_proc'::regclass::oid, unnest($2::oid[])
), dependents (class, oid) AS (
    SELECT CASE WHEN r.oid IS NULL THEN d.classid ELSE 'pg_class'::regclass::oid END,
           coalesce(r.ev_class, d.objid)
    FROM ours JOIN pg_depend d ON d.refclassid = ours.class AND d.refobjid = ours.oid
    LEFT JOIN pg_rewrite r ON d.classid = 'pg_rewrite'::regclass AND r.oid = d.objid
    WHERE d.deptype = 'n'
)
SELECT pg_describe_object(class, oid, 0) FROM (TABLE dependents EXCEPT TABLE ours) others ORDER BY 1;

-- name: guard
-- The body of a DO block, with which an exported script refuses to replace others' views.
DECLARE
    taken text := (
        SELECT min(place) FROM (
            SELECT place, to_regclass(place)::oid, 'pg_class' FROM unnest(ARRAY[{views}]::text[]) place
            UNION ALL
            SELECT place, to_regproc(place)::oid, 'pg_proc' FROM unnest(ARRAY[{functions}]::text[]) place
        ) found (place, oid, catalog)
        WHERE oid IS NOT NULL AND starts_with(obj_description(oid, catalog), {mark}) IS NOT TRUE
    );
BEGIN
    IF taken IS NOT NULL THEN RAISE '% exists, and was not made by CrossMine', taken; END IF;
END

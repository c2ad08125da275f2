-- Every kind of pattern is a walk over steps. A step belongs to a target, leads from `here` to
-- `there`, and has an edge, a label and arguments. An occurrence of a pattern is where its walk
-- has got to, with any state: the nodes visited, or the values that variables may take.

-- name: text_steps
SELECT {target} AS target, each.place::int - 1 AS here, each.place::int AS there, '' AS edge, each.label
{rows};

-- name: event_steps
SELECT target, {here} AS here, there, '' AS edge, label{arguments}
FROM (
    SELECT {target} AS target, (row_number() OVER (PARTITION BY {target} ORDER BY {order}))::int AS there,
           {label} AS label{values}
    {rows}
) AS events;

-- name: graph_steps
-- A walk starts from node 0, which leads to every node. An edge can be taken either way.
WITH crossmine_node AS MATERIALIZED (
    SELECT {node_target} AS target, (row_number() OVER ())::int AS number, {node_label} AS label, {node_key}
    {nodes}
), edges AS (
    SELECT {edge_target} AS target, {edge_label} AS edge, {edge_ends}
    {edges}
)
SELECT target, 0 AS here, number AS there, '' AS edge, label FROM crossmine_node
UNION ALL
SELECT DISTINCT e.target, way.here, way.there, e.edge, way.label
FROM edges e
JOIN crossmine_node a ON a.target = e.target AND {at_a}
JOIN crossmine_node b ON b.target = e.target AND {at_b},
LATERAL (VALUES (a.number, b.number, b.label), (b.number, a.number, a.label)) way (here, there, label);

-- name: term
-- The ways to speak of argument {n}: as a constant, as anything, or as equal to an earlier one.
CROSS JOIN LATERAL (
    SELECT '=' || s.argument_{n} AS term, {state} || NULL::text AS state WHERE s.argument_{n} IS NOT NULL
    UNION ALL
    SELECT '*', {state} || s.argument_{n}
    UNION ALL
    SELECT '_', {state} || NULL::text WHERE {forgetting}
    UNION ALL
    SELECT slot::text, {state} || NULL::text
    FROM unnest(array_positions({state}, s.argument_{n})) slot WHERE s.argument_{n} IS NOT NULL
) AS term_{n};

-- name: matches
-- Which targets contain which of some patterns. The tree leads from a pattern's number, by an
-- element, to the number of the longer pattern. Those from 1 to {count} are the ones wanted.
WITH RECURSIVE crossmine_step AS MATERIALIZED (
    {steps}
), crossmine_occurrence (pattern, target, at, state) AS (
    {roots}
    UNION
    SELECT longer.pattern, s.target, s.there, {state}
    FROM {extensions}
    CROSS JOIN LATERAL (SELECT ({tree}::jsonb #>> ARRAY[o.pattern::text, {element}])::int AS pattern OFFSET 0) AS longer
    WHERE longer.pattern IS NOT NULL
)
SELECT DISTINCT target, pattern FROM crossmine_occurrence WHERE pattern BETWEEN 1 AND {count};

-- name: members
-- The targets to search. `sets` has a bit for each set that one is in.
CREATE TEMP TABLE crossmine_member ON COMMIT DROP AS
SELECT (row_number() OVER ())::int AS id, {keys}, t.crossmine_sets AS sets
FROM (SELECT {key}, {sets} AS crossmine_sets FROM {target} WHERE {where}) t
WHERE {only};

-- name: extensions
-- The occurring extensions of the patterns, and in how many targets of each mix of sets.
SELECT array_agg(pattern), array_agg(symbol), array_agg(sets), array_agg(targets), {elements}
FROM (
    SELECT pattern, symbol, sets, count(*) AS targets{element}
    FROM ({found}) found
    GROUP BY pattern, symbol, sets{element}
    LIMIT {most}::int8 * (SELECT count(DISTINCT sets) FROM crossmine_member)
) counted;

-- name: carry
-- The occurrences of the extensions that are kept: $1 and $2, under the new numbers $3.
INSERT INTO {table}
SELECT kept.number, s.target, {at}, {state}, s.sets
FROM {extensions}
JOIN unnest($1::int[], $2::int8[], $3::int[]) kept (pattern, symbol, number)
  ON kept.pattern = o.pattern AND kept.symbol = {symbol}
{group}
LIMIT {most};

-- name: count
-- In how many targets of each mix of sets the patterns occur. $1 has a bit for each that is wanted.
SELECT array_agg(pattern), array_agg(sets), array_agg(targets)
FROM (
    SELECT pattern, sets, count(*) AS targets
    FROM (SELECT {distinct} pattern, target, sets FROM {table} WHERE get_byte($1::bytea, pattern) = 1) found
    GROUP BY pattern, sets
) counted;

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
-- A walk starts from a node that is no row, and leads to every other. An edge goes both ways.
SELECT {node_target} AS target, {start} AS here, {node} AS there, '' AS edge, {node_label} AS label
{nodes}
UNION ALL
SELECT DISTINCT e.target, way.here, way.there, e.edge, way.label
FROM (
    SELECT {edge_target} AS target, {edge_label} AS edge, {ends}
    {edges}
) AS e,
LATERAL (VALUES (e.node_0, e.node_1, e.label_1), (e.node_1, e.node_0, e.label_0)) AS way (here, there, label);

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
SELECT (row_number() OVER ())::int - 1 AS id, *
FROM {rows} t
WHERE {only};

-- name: extensions
-- The occurring extensions of the patterns, and in how many targets of each mix of sets.
SELECT array_agg(pattern), array_agg(symbol), array_agg(sets), array_agg(targets), {elements}
FROM (
    SELECT pattern, symbol, sets, count(*) AS targets{element}
    FROM ({found}) found
    GROUP BY pattern, symbol, sets{element}
    LIMIT {most}::int8 * (SELECT count(DISTINCT sets) FROM crossmine_searched)
) counted;

-- name: listed
-- Some extensions: of the patterns $1, by the symbols $2. They have the numbers $3.
unnest($1::int[], $2::int8[], $3::int[]) listed (pattern, symbol, number)

-- name: carry
INSERT INTO {table}
SELECT listed.number, s.target, {at}, {state}, s.sets
FROM {extensions}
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

-- name: project
-- Each target's events as a string. The symbol in place n of $1 is the character 2n, or 2n + 1
-- where the target has it for the last time. Other symbols are left out.
INSERT INTO {table}
SELECT 0, sets, string_agg(chr(2 * place::int + last::int), '' ORDER BY there)
FROM (
    SELECT target, sets, there, place, there = max(there) OVER (PARTITION BY target, place) AS last
    FROM {steps} JOIN unnest($1::int8[]) WITH ORDINALITY alphabet (symbol, place) USING (symbol)
) events
GROUP BY target, sets;

-- name: projected_extensions
-- A target that has a symbol left has its last use left, once. So one string counts for them all.
SELECT array_agg(pattern), array_agg(symbol), array_agg(sets), array_agg(targets)
FROM (
    SELECT pattern, symbol, sets,
           octet_length(rests) - octet_length(replace(rests, chr(2 * number + 1), '')) AS targets
    FROM (SELECT pattern, sets, string_agg(rest, '') AS rests FROM {table} GROUP BY 1, 2) o
    JOIN {listed} USING (pattern)
    OFFSET 0
) counted
WHERE targets > 0;

-- name: projected_carry
-- Here `symbol` is a place in the alphabet.
INSERT INTO {new}
SELECT number, sets, substr(rest, coalesce(nullif(strpos(rest, earlier), 0), strpos(rest, last)) + 1)
FROM {old} o
JOIN (SELECT *, chr(2 * symbol::int) AS earlier, chr(2 * symbol::int + 1) AS last FROM {listed} OFFSET 0) listed
USING (pattern)
WHERE strpos(rest, last) > 0
LIMIT {most};

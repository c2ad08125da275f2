-- Scores candidates, each of which is kept as the set of target IDs for which it holds.
--
-- Each target has a positive and a negative weight. The weights come as bit planes, so that a
-- candidate's totals p and n are sums of bit counts. In every statement $1 and $2 are the totals
-- before the predicate, $3 is the objective's prior, and $4 the price of complexity. Then $5 picks
-- the summaries, and the planes follow.

-- name: create
-- Compressing bit strings would cost far more than it saves.
CREATE TEMP TABLE crossmine_candidate (
    summary int NOT NULL, number int NOT NULL, complexity float8 NOT NULL, ids varbit
) ON COMMIT DROP;
ALTER TABLE crossmine_candidate ALTER ids SET STORAGE PLAIN;
CREATE INDEX ON crossmine_candidate (summary);

-- name: foil
-- Weights are 1 for each covered target, so p and n count distinct targets.
CASE WHEN {p} > 0 THEN {p} * ln({p} / ({p} + {n}) * ($1 + $2) / $1) / ln(2::float8) ELSE 0 END

-- name: newton
-- Weights are the gradients of the loss. This is the fall in the loss from one Newton step.
(({p} - {n}) * ({p} - {n}) / ({p} + {n} + $3) - ($1 - $2) * ($1 - $2) / ($1 + $2 + $3))

-- name: score
-- The gain of a candidate or of its negation, which has what is left of the totals. Complexity is
-- charged by share, so that the simpler of two close gains wins, and by amount, against chance.
(greatest({gain}, {negation}) * {discount} ^ complexity - $4::float8 * complexity)

-- name: survey
-- The best score of each of the leading summaries. Here $5 has a bit for each summary.
SELECT array_agg(summary ORDER BY score DESC, summary), array_agg(score ORDER BY score DESC, summary)
FROM (
    SELECT summary, max({score}) AS score
    FROM (SELECT summary, complexity, {p} AS p, {n} AS n
          FROM crossmine_candidate WHERE get_bit($5::varbit, summary) = 1 OFFSET 0) counted
    GROUP BY summary
    ORDER BY score DESC, summary
    LIMIT {leaders}
) leaders;

-- name: best
SELECT {score} AS score, summary, number, {negation} > {gain}
FROM (SELECT summary, number, complexity, {p} AS p, {n} AS n
      FROM crossmine_candidate WHERE summary = ANY ($5::int[]) OFFSET 0) counted
ORDER BY score DESC, summary, number
LIMIT 1;

-- name: given
-- The scores of sets that are not stored, and whether each is its negation's. $5 is their
-- complexity, and $6 and $7 are their totals.
SELECT {scores}, {negated}
FROM (
    SELECT {score} AS score, ({negation} > {gain})::int AS negated
    FROM (SELECT $5::float8 AS complexity, unnest($6::float8[]) AS p, unnest($7::float8[]) AS n) sets
) scored;

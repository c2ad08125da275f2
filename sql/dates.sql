-- Evidence that a date says when its row was last touched. Times are in days.

-- name: beside_events
-- Some rows' dates beside the first and the last of their events. Only rows whose events span
-- a good part of the whole time can tell: an order is placed once, when its last line is added.
WITH head AS MATERIALIZED (
    SELECT row_number() OVER () AS id, *
    FROM (SELECT {copies}, {date} AS date FROM {rows} WHERE {date} IS NOT NULL
          ORDER BY {hash} LIMIT {most}) few
)
SELECT count(*), count(*) FILTER (WHERE abs(date - last) <= 1), count(*) FILTER (WHERE date > first + 1)
FROM (SELECT head.date, min({event}) AS first, max({event}) AS last,
             max(head.date) OVER () - min(head.date) OVER () AS whole
      FROM head JOIN {events} e ON {same} GROUP BY head.id, head.date) spans
WHERE last - first > greatest(2, whole / 30);

-- name: beside_own_time
-- A date beside the time of its own row. The last two counts are of the older half of the rows:
-- how many have a date in the last twentieth of the time that they span, and in the four before.
WITH r AS MATERIALIZED (
    SELECT {date} AS date, {own} AS own FROM {rows} WHERE {own} IS NOT NULL
), span AS (
    SELECT percentile_disc(0.5) WITHIN GROUP (ORDER BY own) AS middle,
           percentile_disc(0.99) WITHIN GROUP (ORDER BY date) AS last,
           percentile_disc(0.01) WITHIN GROUP (ORDER BY date) AS first
    FROM r
)
SELECT count(*), count(date), count(*) FILTER (WHERE floor(date) > floor(own)),
       count(*) FILTER (WHERE floor(date) < floor(own)), max(date), max(own),
       count(DISTINCT floor(date) - floor(own)) AS lags,
       count(*) FILTER (WHERE own <= middle AND own < last - (last - first) / 4
                        AND date > last - (last - first) / 20),
       count(*) FILTER (WHERE own <= middle AND own < last - (last - first) / 4
                        AND date <= last - (last - first) / 20 AND date > last - (last - first) / 4)
FROM r, span;

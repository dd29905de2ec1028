import { collect } from './side-by-side.js';

export function median(values) {
  const sorted = values.toSorted((a, b) => a - b);
  const middle = (sorted.length - 1) / 2;
  return (sorted[Math.floor(middle)] + sorted[Math.ceil(middle)]) / 2;
}

/** Prints the results of `inTurns` as a Markdown table, and under it each target's verdict. */
export function report(title, results, verdicts = [], unit = 'ms') {
  if (!collect({ title, results, unit })) return;
  const hasBackground = Object.values(results).some(({ background }) => median(background) > 0);
  const rows = [
    ['Job', `Median, ${unit}`, `Worst, ${unit}`, 'Background CPU, ms'],
    ...Object.values(results).map(({ label, values, background }) => [
      label,
      ...[median(values), Math.max(...values), median(background)].map(whole),
    ]),
  ].map((row) => (hasBackground ? row : row.slice(0, -1)));
  printTable(title, rows);
  if (verdicts.length > 0) console.log(`\n${verdicts.map((line) => `- ${line}`).join('\n')}`);
}

/** Prints each row of a table beside the same row of an earlier commit. */
export function compare({ title, results, unit }, baseline, commit) {
  const rows = Object.entries(results).map(([key, { label, values }]) => {
    const [ours, theirs] = [median(values), median(baseline.results[key].values)];
    return [label, whole(ours), whole(theirs), (ours / theirs).toFixed(2)];
  });
  printTable(`Beside ${commit}: ${title}`, [['Job', `Median, ${unit}`, commit, 'Ratio'], ...rows]);
}

function printTable(title, rows) {
  const widths = rows[0].map((_, column) => Math.max(...rows.map((row) => row[column].length)));
  rows.splice(
    1,
    0,
    widths.map((width, column) => '-'.repeat(width - 1) + (column === 0 ? '-' : ':')),
  );
  const pad = (text, column) => (column === 0 ? text.padEnd(widths[column]) : text.padStart(widths[column]));

  console.log(`\n### ${title}\n`);
  for (const row of rows) console.log(`| ${row.map(pad).join(' | ')} |`);
}

export function fasterThan(ours, theirs, target) {
  const ratio = median(theirs.values) / median(ours.values);
  const finding = `${ours.label} is ${ratio.toFixed(2)}x as fast as ${theirs.label}`;
  return target === undefined ? finding : verdict(finding, `${target}x`, ratio >= target);
}

/** The job may take a share of the other's time, or `floor` ms if that is more. */
export function withinShareOf(ours, theirs, share, floor) {
  const [time, limit] = [median(ours.values), Math.max(median(theirs.values) * share, floor)];
  return verdict(`${fasterThan(ours, theirs)}, in ${whole(time)} ms`, `at most ${whole(limit)} ms`, time <= limit);
}

/** One row whose samples are the sums of several lists of samples. */
export function total(label, ...lists) {
  const values = lists[0].map((_, round) => lists.reduce((sum, list) => sum + list[round], 0));
  return { label, values, background: values.map(() => 0) };
}

export function withinFactorOf(ours, theirs, factor) {
  const ratio = median(ours.values) / median(theirs.values);
  return verdict(`${ours.label} takes ${ratio.toFixed(2)}x as long as ${theirs.label}`, `${factor}x`, ratio <= factor);
}

export function withinMsOf(ours, theirs, allowance) {
  const extra = median(ours.values) - median(theirs.values);
  const finding = `${ours.label} takes ${whole(Math.abs(extra))} ms ${extra < 0 ? 'less' : 'more'} than ${theirs.label}`;
  return verdict(finding, `at most ${allowance} ms more`, extra <= allowance);
}

export function under(label, value, limit, unit = 'ms') {
  return verdict(`${label} is ${whole(value)} ${unit}`, `under ${limit} ${unit}`, value < limit);
}

const verdict = (finding, target, met) => `${finding} (target ${target}: ${met ? 'met' : 'MISSED'})`;
const whole = (value) => Math.round(value).toLocaleString('en');

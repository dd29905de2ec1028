import { expect, test } from 'vitest';
import { requirePg } from '../support/postgres.js';
import { sandbox } from '../support/sandbox.js';
import { bash, offlineClient, promptFor } from './client.js';

const probe = bash('node probe.cjs');
const probeScript = `const client = new (${requirePg}.Client)({ connectionString: process.env.DATABASE_URL });
client.connect().then(async () => {
  const { rows } = await client.query('select current_database() as name');
  console.log('port', process.env.PORT, 'database', rows[0].name);
  await client.end();
});`;
const seenIn = (task) => `port ${task.ports.web} database ${task.databases.main.name}`;

async function setUp() {
  const box = sandbox();
  const repo = await box.repo({
    'isolation.yaml': { ports: ['web'], databases: { main: {} } },
    'probe.cjs': probeScript,
  });
  const client = await offlineClient(box);
  await client.isolate(repo, 'integrate', 'claude');
  const tasks = async () => (await client.isolate(repo, 'list')).tasks;
  return { box, repo, tasks, ...client };
}

test("a subagent in its own worktree is on its own database, never on its parent's", async () => {
  const { repo, claude, isolate, tasks, told } = await setUp();
  const input = { description: 'Probe', prompt: promptFor([probe]), isolation: 'worktree', run_in_background: false };
  const calls = [probe, { name: 'Agent', input }, probe, bash('ps -ww -o args= -p $$ | cat')];
  const parent = await isolate(repo, 'up', 'parent');
  const password = new URL(parent.databases.main.url).password;

  // Under `isolate exec`, the client itself has the parent's variables, and hands them to all that it starts.
  for (const start of [{ flags: ['--worktree', 'parent'] }, { before: ['isolate', 'exec', 'parent', '--'] }]) {
    const [before, report, after, shellArguments] = await claude(repo, calls, start);
    const child = (await tasks()).at(-1);
    expect(child.name).toMatch(/^agent-/);
    expect(report).toContain(seenIn(child));
    expect([before, after]).toEqual([seenIn(parent), seenIn(parent)]);
    expect(told()).toContain(`main is ${child.databases.main.name}`);
    expect(shellArguments).toContain('hook env');
    expect(shellArguments).not.toContain(password);
  }
  expect(await tasks()).toHaveLength(3);
  expect(told()).not.toContain(password);
});

test('a session that enters a worktree midway gets its variables, its briefing and the guard', async () => {
  const { box, repo, claude, isolate, tasks, told } = await setUp();
  const other = await isolate(repo, 'up', 'other');
  await box.run(other.path, 'sh', ['-c', 'echo idea > README.md && git stash'], { reject: true });

  const enter = { name: 'EnterWorktree', input: { name: 'late' } };
  const [outside, , inside, popped] = await claude(repo, [
    bash('printenv PORT || echo none'),
    enter,
    probe,
    bash('git stash pop'),
  ]);
  const late = (await tasks()).at(-1);
  expect([outside, inside]).toEqual(['none', seenIn(late)]);
  expect(told()).toContain(late.urls.web);
  expect(popped).toContain('belongs to the task other');
  expect(await box.git(repo, 'stash', 'list')).toContain('WIP on other');
});

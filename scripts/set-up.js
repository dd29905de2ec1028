// Installs whatever is missing, then builds. With `--demo`, installs only what the demo needs.
import { spawnSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { parseArgs } from 'node:util';
import { packages } from './packages.js';
import { findProgram } from './programs.js';

const { values } = parseArgs({ options: { demo: { type: 'boolean' } } });
process.chdir(`${import.meta.dirname}/..`);

const missing = packages.filter(({ program, demo }) => (demo || !values.demo) && !findProgram(program));
if (missing.length > 0) installPrograms();

// `npm ci` ends with the `prepare` script, which builds.
if (matchesLockfile()) run(process.execPath, 'scripts/build.js');
else run('npm', 'ci', '--include=dev', '--ignore-scripts=false', '--no-audit', '--no-fund');

function installPrograms() {
  const listed = (key) => [...new Set(missing.flatMap((entry) => entry[key] ?? []))];
  const programs = missing.map(({ program }) => program).join(', ');

  if (process.platform === 'darwin') {
    if (listed('brew').length === 0) return;
    if (!findProgram('brew')) fail(`Missing: ${programs}. Install them, or Homebrew, and run this again.`);
    return run('brew', 'install', ...listed('brew'));
  }

  if (!findProgram('apt-get')) {
    fail(`Missing: ${programs}. Install them and run this again. Debian's names are: ${listed('apt').join(' ')}`);
  }
  const sudo = process.getuid() === 0 ? [] : ['sudo'];
  if (sudo.length > 0 && !findProgram('sudo')) {
    fail(`Missing: ${programs}. As root, run: apt-get install ${listed('apt').join(' ')}`);
  }
  console.error(`Installing with ${[...sudo, 'apt-get'].join(' ')}: ${listed('apt').join(' ')}`);
  run(...sudo, 'sh', 'scripts/apt-install.sh', listed('services').join(' '), ...listed('apt'));
}

function matchesLockfile() {
  const packagesIn = (file) => (existsSync(file) ? JSON.parse(readFileSync(file, 'utf8')).packages : {});
  const installed = packagesIn('node_modules/.package-lock.json');
  return Object.entries(packagesIn('package-lock.json')).every(
    ([path, { version, optional }]) => path === '' || optional || installed[path]?.version === version,
  );
}

function run(file, ...args) {
  const { status, error } = spawnSync(file, args, { stdio: 'inherit' });
  if (status !== 0) fail(`Set-up stopped, because \`${[file, ...args].join(' ')}\` failed. ${error?.message ?? ''}`);
}

function fail(message) {
  console.error(message);
  process.exit(1);
}

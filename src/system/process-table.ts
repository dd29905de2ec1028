import { readFileSync, readlinkSync } from 'node:fs';
import { basename } from 'node:path';
import { codeOf } from '../errors.js';
import { attempt } from './attempt.js';
import { lsof, ps } from './bsd-tools.js';
import { isWithin, namesIn } from './files.js';

export interface SystemProcess {
  pid: number;
  parent: number;
  /** The pid of its process group's leader, which no other program can get while the group lasts. */
  group: number;
  /** The program's name, without its folder. */
  name: string;
  commandLine: string;
  hasTerminal: boolean;
  /**
   * A variable as it was when the process started. Those of other users' processes are hidden. So on macOS are
   * those of Apple's own programs, such as `/bin/sh`, and of one that has set its title, as npm and Next do.
   */
  variable(key: string): string | undefined;
}

const hasProcFolder = process.platform === 'linux';

/** Linux's PF_KTHREAD. Half of a machine's pids may be these, and each would fail to give its environment. */
const kernelThread = 0x200000;

/** The pids in /proc. Only Linux has any. */
export const procPids = (): number[] =>
  (hasProcFolder ? namesIn('/proc') : []).filter((name) => /^\d+$/.test(name)).map(Number);

/** The live processes. Zombies and kernel threads hold nothing, and are left out. */
export async function listProcesses(): Promise<SystemProcess[]> {
  return hasProcFolder ? findProcesses(procPids()) : fromPs(['-A']);
}

/** Those of these processes that are alive. */
export async function findProcesses(pids: number[]): Promise<SystemProcess[]> {
  if (hasProcFolder || pids.length === 0) return pids.flatMap((pid) => fromProc(pid) ?? []);
  return fromPs(['-p', pids.join(',')]);
}

export async function findProcess(pid: number): Promise<SystemProcess | undefined> {
  return (await findProcesses([pid]))[0];
}

/** A zombie answers a signal too. macOS reaps an orphan at once, but in a container with no init it stays for ever. */
export function isAlive(pid: number): boolean {
  try {
    return process.kill(pid, 0) && (!hasProcFolder || fromProc(pid) !== undefined);
  } catch (error) {
    return codeOf(error) !== 'ESRCH';
  }
}

/** Empty when the process has gone, or is not ours to read. */
const procFile = (pid: number, name: string): string =>
  attempt(() => readFileSync(`/proc/${pid}/${name}`, 'utf8')) ?? '';

function fromProc(pid: number): SystemProcess | undefined {
  const [, name, rest] = /^\d+ \((.*)\) (.*)$/s.exec(procFile(pid, 'stat')) ?? [];
  if (name === undefined || rest === undefined) return undefined;
  const stat = rest.split(' ');
  const [state, parent, group, , terminal, , flags] = stat;
  if (Number(flags) & kernelThread) return undefined;
  // The first thread may be a zombie while the others, which share its sockets, are still ending.
  if (state === 'X' || (state === 'Z' && stat[17] === '1')) return undefined;
  let environment: string | undefined;
  return {
    pid,
    parent: Number(parent),
    group: Number(group),
    // Linux gives the name of the first thread, which Node 24 and later rename.
    name: /^(node-)?MainThread$/.test(name) ? basename(procFile(pid, 'cmdline').split('\0')[0] || name) : name,
    hasTerminal: terminal !== '0',
    get commandLine() {
      return procFile(pid, 'cmdline').replaceAll('\0', ' ').trim();
    },
    variable(key) {
      environment ??= `\0${procFile(pid, 'environ')}`;
      const at = environment.indexOf(`\0${key}=`);
      return at < 0 ? undefined : environment.slice(at + key.length + 2).split('\0', 1)[0];
    },
  };
}

/** A name, a command line and an environment may each hold spaces, so each is asked for by itself. */
async function fromPs(selection: string[]): Promise<SystemProcess[]> {
  const rows = await ps(selection, ['ppid', 'pgid', 'state', 'tty', 'command']);
  if (rows.size === 0) return [];
  // These come second, so a process that they lack has ended.
  const [names, full] = await Promise.all([ps(selection, ['ucomm']), ps([...selection, '-E'], ['command'])]);
  return [...rows].flatMap(([pid, row]) => {
    const [, parent, group, terminal = '', commandLine] = /^(\d+) +(\d+) +[^Z ]\S* +(\S+) +(.*)$/s.exec(row) ?? [];
    const [name, whole] = [names.get(pid), full.get(pid)];
    if (commandLine === undefined || name === undefined || whole === undefined) return [];
    if (Number(parent) === process.pid && (name === 'ps' || name === 'lsof')) return [];
    // The environment follows the arguments, one of which may look like a variable.
    const environment = whole.startsWith(commandLine) ? whole.slice(commandLine.length) : whole;
    return {
      pid,
      parent: Number(parent),
      group: Number(group),
      name,
      commandLine,
      hasTerminal: !terminal.startsWith('?'),
      variable: (key: string) => new RegExp(` ${key}=(\\S*)`).exec(environment)?.[1],
    };
  });
}

/** The processor time of each process so far, as text that changes whenever the process has worked. */
export async function cpuTimes(pids: number[]): Promise<string[]> {
  if (pids.length === 0) return [];
  if (!hasProcFolder) return [...(await ps(['-p', pids.join(',')], ['time'])).values()];
  // After the name come the state and ten more fields, and then the time in user mode and in the kernel.
  return pids.map((pid) => String(procFile(pid, 'stat').split(') ').at(-1)?.split(' ').slice(11, 13)));
}

type Cwd = { pid: number; name: string };

/** The pids of the processes whose current folder is in this one, as far as we may see them. */
export async function pidsWithCwdIn(folder: string): Promise<number[]> {
  return (await cwds()).filter(({ name }) => isWithin(folder, name)).map(({ pid }) => pid);
}

/** The current folder of a process, if we may see it. */
export const cwdOf = async (pid: number): Promise<string | undefined> => (await cwds([pid]))[0]?.name;

async function cwds(pids?: number[]): Promise<Cwd[]> {
  const read = (pid: number): Cwd => ({ pid, name: readlinkSync(`/proc/${pid}/cwd`) });
  if (process.platform === 'linux') return (pids ?? procPids()).flatMap((pid) => attempt(() => read(pid)) ?? []);
  // In place of a path that it may not read, lsof gives the reason.
  return (await lsof([...(pids ? ['-p', pids.join(',')] : []), '-d', 'cwd'])).filter(({ name }) => name[0] === '/');
}

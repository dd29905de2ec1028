import { readFileSync } from 'node:fs';
import { basename } from 'node:path';
import { namesIn } from './files.js';
import { runProgram } from './program.js';

export interface SystemProcess {
  pid: number;
  parent: number;
  /** The program's name, without its folder. */
  name: string;
  commandLine: string;
  hasTerminal: boolean;
  /** A variable as it was when the process started. Those of other users' processes are hidden. */
  variable(key: string): string | undefined;
}

const hasProcFolder = process.platform === 'linux';

/** The live processes. Zombies hold nothing, and are left out. */
export async function listProcesses(): Promise<SystemProcess[]> {
  if (!hasProcFolder) return fromPs(['-ax']);
  return namesIn('/proc').flatMap((name) => (/^\d+$/.test(name) ? (fromProc(Number(name)) ?? []) : []));
}

export async function findProcess(pid: number): Promise<SystemProcess | undefined> {
  return hasProcFolder ? fromProc(pid) : (await fromPs(['-p', String(pid)]))[0];
}

/** Empty when the process has gone, or is not ours to read. */
function procFile(pid: number, name: string): string {
  try {
    return readFileSync(`/proc/${pid}/${name}`, 'utf8');
  } catch {
    return '';
  }
}

function fromProc(pid: number): SystemProcess | undefined {
  const [, name, rest] = /^\d+ \((.*)\) (.*)$/s.exec(procFile(pid, 'stat')) ?? [];
  if (name === undefined || rest === undefined) return undefined;
  const stat = rest.split(' ');
  const [state, parent, , , terminal] = stat;
  // The first thread may be a zombie while the others, which share its sockets, are still ending.
  if (state === 'X' || (state === 'Z' && stat[17] === '1')) return undefined;
  let environment: string[] | undefined;
  return {
    pid,
    parent: Number(parent),
    name,
    hasTerminal: terminal !== '0',
    get commandLine() {
      return procFile(pid, 'cmdline').replaceAll('\0', ' ').trim();
    },
    variable(key) {
      environment ??= procFile(pid, 'environ').split('\0');
      return environment.find((entry) => entry.startsWith(`${key}=`))?.slice(key.length + 1);
    },
  };
}

/** BSD `ps` prints the environment after the command, so it is asked with and without. */
async function fromPs(selection: string[]): Promise<SystemProcess[]> {
  const ps = async (flags: string): Promise<string[][]> => {
    const { stdout } = await runProgram('ps', [...selection, flags, '-o', 'pid=,ppid=,state=,tty=,command=']);
    return [...stdout.matchAll(/^ *(\d+) +(\d+) +([^Z ]\S*) +(\S+) +(.*)$/gm)].map((match) => match.slice(1));
  };
  const [plain, full] = await Promise.all([ps('-ww'), ps('-wwE')]);
  const environments = new Map(full.map(([pid, , , , command]) => [pid, command?.split(' ')]));
  return plain.map(([pid, parent, , terminal, commandLine = '']) => ({
    pid: Number(pid),
    parent: Number(parent),
    name: basename(commandLine.split(' ')[0] ?? '').replace(/^-/, ''),
    commandLine,
    hasTerminal: terminal !== '??',
    variable: (key) =>
      environments
        .get(pid)
        ?.findLast((entry) => entry.startsWith(`${key}=`))
        ?.slice(key.length + 1),
  }));
}

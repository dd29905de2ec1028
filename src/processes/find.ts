import type { TaskRecord } from '../state/record.js';
import { roleIn, tagVariable } from '../state/tags.js';
import { listProcesses, type SystemProcess } from '../system/process-table.js';
import { socketsOf } from '../system/sockets.js';

export interface TaskProcess {
  pid: number;
  name: string;
  /** One of the roles, or `personal` for an editor or a terminal and what runs under it. */
  role: string;
}

/** Programs in which a person may have unsaved work, or sessions that have nothing to do with the task. */
const personalPrograms =
  /^(n?vim?(\..*)?|view|gvim|nano|pico|micro|emacs.*|hx|helix|kak|code(-\w+)?|codium|cursor|windsurf|zed(-editor)?|sublime_text|idea|webstorm|gedit|kate|tmux.*|screen|zellij|xterm|kitty|alacritty|wezterm.*|ghostty|konsole|gnome-terminal.*|chrom(e|ium)|firefox.*)$/i;
const interactiveShell = /^-?(\S*\/)?(ba|z|da|k|fi|t?c|nu)?sh( -[il]+| --login| --norc| --noprofile)*$/;

function isPersonal(entry: SystemProcess): boolean {
  // A browser without a window is a test's or a server's tool.
  if (personalPrograms.test(entry.name)) return !/ --?headless\b/.test(entry.commandLine);
  return entry.hasTerminal && interactiveShell.test(entry.commandLine);
}

/** Every process that carries the task's tag or variables, with its children. */
export function allProcessesOf(task: TaskRecord, table: SystemProcess[]): TaskProcess[] {
  const byPid = new Map(table.map((entry) => [entry.pid, entry]));
  const roles = new Map<number, string | undefined>();
  function roleOf(entry: SystemProcess | undefined): string | undefined {
    if (!entry || roles.has(entry.pid)) return entry && roles.get(entry.pid);
    roles.set(entry.pid, undefined);
    const inherited = roleOf(byPid.get(entry.parent));
    const tag = entry.variable(tagVariable);
    // A shell that took its variables from `isolate env` has the task's id and no tag.
    const untagged = inherited ?? (entry.variable('ISOLATE_TASK_ID') === task.id ? 'shell' : undefined);
    let role = tag === undefined ? untagged : roleIn(task, tag);
    // Dev servers open browsers and editors too, but a server that `isolate` starts from one of those is no person's.
    const isUnderPersonal = inherited === 'personal' && !entry.commandLine.endsWith('/supervisor.cjs');
    const mayBePersonal = role === 'exec' || role?.startsWith('process/');
    if (role === 'shell' || (mayBePersonal && (isUnderPersonal || isPersonal(entry)))) role = 'personal';
    roles.set(entry.pid, role);
    return role;
  }

  return table.flatMap((entry) => {
    const role = roleOf(entry);
    return role === undefined ? [] : [{ pid: entry.pid, name: entry.name, role }];
  });
}

/** The task's processes, less this one and its callers. */
export function processesOf(task: TaskRecord, table: SystemProcess[]): TaskProcess[] {
  const byPid = new Map(table.map((entry) => [entry.pid, entry]));
  const callers = new Set<number>();
  for (let entry = byPid.get(process.pid); entry && !callers.has(entry.pid); entry = byPid.get(entry.parent)) {
    callers.add(entry.pid);
  }
  return allProcessesOf(task, table).filter(({ pid }) => !callers.has(pid));
}

/** What goes with the task: all that it started, and from a person's terminal only the servers on its ports. */
export async function endableProcesses(task: TaskRecord): Promise<TaskProcess[]> {
  const all = processesOf(task, await listProcesses());
  const personal = all.filter(({ role, name }) => role === 'personal' && !personalPrograms.test(name));
  const servers = (await socketsOf(personal.map(({ pid }) => pid)))
    .filter(({ listening, local }) => listening && local.port >= task.ports.first && local.port <= task.ports.last)
    .map(({ pid }) => pid);
  return all.filter(({ pid, role }) => role !== 'personal' || servers.includes(pid));
}

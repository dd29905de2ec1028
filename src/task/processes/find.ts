import { readlinkSync } from 'node:fs';
import { attempt } from '../../system/attempt.js';
import { listProcesses, pidsWithCwdIn, type SystemProcess } from '../../system/process-table.js';
import { socketsOf } from '../../system/sockets.js';
import type { TaskRecord } from '../record.js';
import { isServerRole, roleIn, serverIn, tagVariable } from './tags.js';

interface TaskProcess {
  pid: number;
  name: string;
  /** One of the roles, or `personal` for an editor or a terminal and what runs under it. */
  role: string;
}

/** Programs in which a person may have unsaved work, or sessions that have nothing to do with the task. */
const personalPrograms =
  /^(n?vim?(\..*)?|view|gvim|nano|pico|micro|emacs.*|hx|helix|kak|code(-\w+)?|codium|cursor|windsurf|zed(-editor)?|sublime_text|idea|webstorm|phpstorm|pycharm|goland|rubymine|clion|rider|datagrip|editor|joe|mcedit|gedit|kate|tmux.*|screen|zellij|xterm|kitty|alacritty|wezterm.*|ghostty|konsole|gnome-terminal.*|chrom(e|ium)|firefox.*)$/i;
/** The same on macOS, where such a program may go by any name, `Electron` included. */
const application = /^(\/System|\/Users\/[^/]+)?\/Applications\/([^/]+\/)?[^/]+\.app\/Contents\/(MacOS|Frameworks)\//;
const interactiveShell = /^-?(\S*\/)?(ba|z|da|k|fi|t?c|nu)?sh( -[il]+| --login| --norc| --noprofile)*$/;

const isPersonalProgram = ({ name, commandLine }: SystemProcess): boolean =>
  personalPrograms.test(name) || application.test(commandLine);
const isSupervisor = ({ commandLine }: SystemProcess): boolean => commandLine.endsWith('/supervisor.cjs');

function isPersonal(entry: SystemProcess): boolean {
  // A browser without a window is a test's or a server's tool.
  if (isPersonalProgram(entry)) return !/ --?headless\b/.test(entry.commandLine);
  return entry.hasTerminal && interactiveShell.test(entry.commandLine);
}

/** Every process that carries the task's tag or variables, with its children. */
export function allProcessesOf(task: Pick<TaskRecord, 'id'>, table: SystemProcess[]): TaskProcess[] {
  const byPid = new Map(table.map((entry) => [entry.pid, entry]));
  const roles = new Map<number, string | undefined>();
  function roleOf(entry: SystemProcess | undefined): string | undefined {
    if (!entry || roles.has(entry.pid)) return entry && roles.get(entry.pid);
    roles.set(entry.pid, undefined);
    // An orphan whose variables are hidden or gone is still in the process group of its server's supervisor.
    const leader = byPid.get(entry.group);
    const ofGroup = leader && isServerRole(roleOf(leader)) && isSupervisor(leader) ? leader : undefined;
    const inherited = roleOf(byPid.get(entry.parent)) ?? roleOf(ofGroup);
    const tag = entry.variable(tagVariable);
    // A shell that took its variables from `isolate env` has the task's id and no tag.
    const untagged = inherited ?? (entry.variable('ISOLATE_TASK_ID') === task.id ? 'shell' : undefined);
    let role = tag === undefined ? untagged : roleIn(task, tag);
    // Dev servers open browsers and editors too, but a server that `isolate` starts from one of those is no person's.
    const isUnderPersonal = inherited === 'personal' && !isSupervisor(entry);
    const mayBePersonal = role === 'exec' || isServerRole(role);
    if (role === 'shell' || (mayBePersonal && (isUnderPersonal || isPersonal(entry)))) role = 'personal';
    roles.set(entry.pid, role);
    return role;
  }

  return table.flatMap((entry) => {
    const role = roleOf(entry);
    return role === undefined ? [] : [{ pid: entry.pid, name: entry.name, role }];
  });
}

/** A process, and those that it runs under. */
export function callersIn(table: SystemProcess[], pid = process.pid): Set<number> {
  const byPid = new Map(table.map((entry) => [entry.pid, entry]));
  const callers = new Set<number>();
  for (let entry = byPid.get(pid); entry && !callers.has(entry.pid); entry = byPid.get(entry.parent)) {
    callers.add(entry.pid);
  }
  return callers;
}

/** The task's processes, less this one and its callers. */
export function processesOf(task: TaskRecord, table: SystemProcess[]): TaskProcess[] {
  const callers = callersIn(table);
  return allProcessesOf(task, table).filter(({ pid }) => !callers.has(pid));
}

/** The dev servers that this process runs under, however many shells and commands lie between. */
export function callingServers(task: TaskRecord, table: SystemProcess[]): string[] {
  const callers = callersIn(table);
  return allProcessesOf(task, table).flatMap(({ pid, role }) => (callers.has(pid) && serverIn(role)) || []);
}

/** What goes with the task: all that it started, and from a person's terminal only the servers on its ports. */
export async function endableProcesses(task: TaskRecord): Promise<TaskProcess[]> {
  const table = await listProcesses();
  const all = processesOf(task, table);
  const personal = table.filter(
    (entry) => all.some(({ pid, role }) => pid === entry.pid && role === 'personal') && !isPersonalProgram(entry),
  );
  const servers = (await socketsOf(personal.map(({ pid }) => pid)))
    .filter(({ listening, local }) => listening && local.port >= task.ports.first && local.port <= task.ports.last)
    .map(({ pid }) => pid);
  return all.filter(({ pid, role }) => role !== 'personal' || servers.includes(pid));
}

export interface UseOptions {
  /** Leave out the task's own dev servers and its container, which nobody works in. */
  onlyPeople?: boolean;
}

/** The other processes that have their cwd in the task's folder, run for it, or have its variables. */
export async function pidsUsing(task: TaskRecord, { onlyPeople }: UseOptions = {}): Promise<number[]> {
  const [inFolder, table] = await Promise.all([pidsWithCwdIn(task.worktree.path), listProcesses()]);
  // Git's file monitor keeps the variables of whichever command started it, and is nobody's work.
  const others = table.filter(({ commandLine }) => !/\bgit fsmonitor--daemon run\b/.test(commandLine));
  const running = processesOf(task, others);
  const pids = [...new Set([...inFolder, ...running.map(({ pid }) => pid)])].filter((pid) => pid !== process.pid);
  if (!onlyPeople) return pids;
  // A command in the container is still seen, through its proxy process on the machine.
  const servers = [
    ...running.filter(({ role }) => isServerRole(role)),
    ...table.filter(({ pid, hasTerminal }) => task.profile.container && !hasTerminal && isInContainer(pid)),
  ];
  return pids.filter((pid) => !servers.some((server) => server.pid === pid));
}

function isInContainer(pid: number): boolean {
  // The process may have gone or be another user's, and the engine may have a machine of its own.
  return attempt(() => readlinkSync(`/proc/${pid}/ns/pid`) !== readlinkSync('/proc/self/ns/pid')) === true;
}

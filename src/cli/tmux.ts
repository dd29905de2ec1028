import { tmux } from '../index.js';
import type { TaskInfo } from '../types.js';
import type { Cli } from './program.js';
import { renderTask } from './render.js';

/** The end of `up --tmux`. */
export async function openInTmux({ terminal, options }: Cli, task: TaskInfo, command: string[]): Promise<void> {
  const opened = await tmux({ ...options(), name: task.name, command, attach: !terminal.json });
  terminal.result({ ...task, tmux: opened }, () => `${renderTask(task)}\n\nSession: tmux attach -t ${opened.session}`);
}

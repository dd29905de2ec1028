import type { InstallSpec, Profile } from '../../profile/schema.js';
import type { StepCommand } from '../../steps/run.js';
import type { Variables } from '../../system/environment.js';
import type { TreeEntry } from '../../system/tree.js';
import type { Finding } from '../../task/finding.js';
import type { Checkout, TaskRecord } from '../../task/record.js';
import type { InstallReads, SpareInstall } from '../../task/spares.js';
import type { CheckoutContext } from '../../task/tasks.js';

export interface Install extends Pick<InstallSpec, 'inputs' | 'outputs'> {
  run: string;
  /** From the top of the task. */
  cwd: string;
  /** Whether its files must share no bytes with a store. */
  isPrivate: boolean;
}

/** Paths from the top of the checkout. They need not exist: a lockfile may yet appear. */
export interface InstallFiles {
  inputs: string[];
  outputs: string[];
}

/** Lists the tracked files that match some of git's pathspecs. */
export type ListTracked = (pathspecs: string[]) => Promise<string[]>;

/** An install, as it stands in one task. */
export interface PlannedInstall extends Install {
  /** For people, and in the task's record. */
  name: string;
  id: string;
  files: InstallFiles;
  /** The installs that come before it in the same folder, and may wipe what it made. */
  after: string[];
}

/** One language's package managers. Paths are from a project's folder. */
export interface Ecosystem {
  /** Matches a command that runs one of them. */
  installers: RegExp;
  inputs: string[];
  outputs: string[];
  /** A change to one outdates spares and database templates. */
  lockfiles?: string[];
  /** Matches the variables that steer an install. */
  settings?: RegExp;
  paths?: PathPatterns;
  packageFolder?: PackageFolder;
  /** A folder of any name with the `marker` file is an environment, in which its tools make the `parts`. */
  environment?: { marker: string; parts: RegExp };
  /** The command for a project of its own, or `given` with what that needs in a task. Null when there is nothing to install. */
  command?(checkout: string, folder: string, given: string | undefined): string | null | undefined;
  /** The part of one of its inputs that an install depends on, where that is not the whole file. */
  significantPart?(path: string, bytes: Buffer): unknown;
  /** The commands that a project knows by name. */
  scripts?(read: (path: string) => string): Record<string, string> | undefined;
  programFolders?(checkout: string, folder: string): string[];
  /** For every command of the task, so that its tools share nothing with another checkout. */
  variables?(task: Checkout): Variables;
  withoutBuildCaches?(task: Checkout): Variables;
  /** How to send its tools to a store, and the one that they would use for a checkout. */
  store?: { variables(path: string): Variables; find(checkout: string): Promise<string | undefined> };
  /** For `doctor`. */
  check?(profile: Profile, checkout: string): Finding[];
  /** Loads what it does around installs. */
  hooks?(): Promise<InstallHooks>;
  /** `files` are all that `paths.packages` matches, and `words` are those of the `setup` steps. */
  proof?(task: TaskRecord, files: TreeEntry[], words: Set<string>): Promise<Proof>;
  ahead?: Ahead;
}

export interface PathPatterns {
  /** By its name alone, a folder of packages or a path in one. */
  packages?: RegExp;
  caches?: RegExp;
  /** The outputs that an install from nothing makes anew. */
  remade?: RegExp;
  /** The files whose change reaches into an install that was made ahead. */
  farReaching?: RegExp;
  /** The caches of build tools, which a spare can do without. */
  buildCaches?: RegExp;
  /** Where an install may have linked packages from elsewhere. */
  linked?: RegExp;
  /** Among those: links to a package's commands, links to an interpreter, and the targets of links into a store. */
  commands?: RegExp;
  interpreters?: RegExp;
  stores?: RegExp;
}

/** The folder that an install fills, beside a project's manifest. */
export interface PackageFolder {
  name: string;
  manifest: string;
  /** One of the `marks` in it shows that an install made it, and by the `records` an install calls it complete. */
  marks: string[];
  records: string[];
}

/** Whether a file among its packages, or in the environment at `folder`, is as an install left it. */
export type Proof = (file: TreeEntry, folder: string) => boolean;

/** How it installs in a spare. */
export interface Ahead {
  /** The variables, and the programs and the user's files, whose change outdates a spare. `config` is the XDG folder. */
  settings: RegExp;
  toolFiles(searchPath: string | undefined, config: string): (string | undefined)[];
  /** Matches the commands that change nothing outside the checkout and the stores. Any other is left to the task. */
  commands: RegExp;
  /** Looks at an install that has just run. */
  inspect(checkout: Checkout, run: AheadRun): Promise<InstalledAhead>;
}

export interface AheadRun {
  install: PlannedInstall;
  /** The files that it wrote, and the tracked ones that it may have read. */
  written: string[];
  read: string[];
  /** Whether a task's folder is as many steps from the root of the disk as the spare's. */
  isLevel: boolean;
}

export interface InstalledAhead extends Pick<SpareInstall, 'copiesSource' | 'commands'> {
  /** What the text of its scripts says that they take. */
  scripts: Pick<InstallReads, 'hasScripts' | 'seeksProject' | 'scripted' | 'names' | 'variables'>;
}

export interface InstallHooks {
  /** Once in each `up`, and in each spare. */
  configure(context: CheckoutContext, all: PlannedInstall[]): Promise<void>;
  /** Before an install that is not current. */
  prepare(task: Checkout, all: PlannedInstall[]): Promise<void>;
  /** Changes to the step that is about to run. */
  step(task: Checkout, install: PlannedInstall): Partial<StepCommand>;
  finish(task: Checkout, all: PlannedInstall[]): void;
}

/** An install that cannot be made ahead of time. Its message says why, and follows the word "because". */
export class UnfitInstall extends Error {
  constructor(
    why: string,
    readonly remedy: string,
    /** `port` is a placeholder with which it might fit. */
    readonly details: { isFailure?: boolean; port?: number } = {},
  ) {
    super(why);
  }
}

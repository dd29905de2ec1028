export const isRoot = process.getuid() === 0;

/** What `unshare` needs from an ordinary user: a user namespace, in which they keep their id and may mount and route. */
export const userNamespace = ['--map-current-user', '--keep-caps'];

/** The flags that let whoever runs the tests `unshare` a mount, network or pid namespace. */
export const mayUnshare = isRoot ? [] : userNamespace;

/** The command that runs a program in the network of a process, which root or else an ordinary user unshared. */
export const inNetworkOf = (pid, asRoot = isRoot) => [
  ...['nsenter', `--target=${pid}`, '--net'],
  ...(asRoot ? [] : ['--user', '--preserve-credentials']),
];

import { type Engine, unless } from './engine.js';
import { type DockerJob, labelsFor, nameOf } from './names.js';

export interface Network {
  name: string;
  gateway: string;
  subnet: string;
}

/** The task's own network, on which no other task's containers are. The caller holds the lock of its services. */
export async function ensureNetwork(engine: Engine, { task, docker }: DockerJob): Promise<Network> {
  const name = nameOf(docker, 'network');
  const network = engine.getNetwork(name);
  let found = await unless([404], network.inspect());
  if (!found) {
    await unless([409], engine.createNetwork({ Name: name, CheckDuplicate: true, Labels: labelsFor(task) }));
    found = await network.inspect();
  }
  const { Gateway = '', Subnet = '' } = found.IPAM?.Config?.find(({ Subnet }) => Subnet?.includes('.')) ?? {};
  return { name, gateway: Gateway, subnet: Subnet };
}

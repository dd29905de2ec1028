import type { Profile } from '../../profile/schema.js';
import { Progress } from '../../progress.js';
import { filesOf, pathOf } from '../../resources/compose/files.js';
import { currentEngine } from '../../resources/docker/cli.js';
import { planRedis, redisRemedy } from '../../resources/services/plan.js';
import type { Job } from '../../state/job.js';
import type { TaskRecord } from '../../state/record.js';
import { entryAt, findOnPath } from '../../system/files.js';
import { runProgram } from '../../system/program.js';
import { inspectServices } from '../../task/services.js';
import type { Finding } from './finding.js';

/** Whether the machine can run the profile's containers, if it has any. */
export async function checkDocker(profile: Profile, checkout?: string, task?: TaskRecord): Promise<Finding[]> {
  const { container, compose, postgres } = profile;
  const isWanted = Boolean(container || compose || postgres.image);
  if (!isWanted && !('image' in (planRedis({ profile, redis: task?.redis }) ?? {}))) return [];
  const host = task?.docker?.host ?? (await currentEngine(isWanted ? undefined : redisRemedy));
  const { withEngine } = await import('../../resources/docker/engine.js');
  await withEngine(host, (engine) => engine.ping());
  if (!compose) return [];

  const findings: Finding[] = [];
  if ((await runProgram('docker', ['compose', 'version'])).status !== 0 && !findOnPath('docker-compose')) {
    findings.push({
      check: 'machine',
      message: 'Docker has no Compose plugin.',
      fix: 'Install Compose 2.17 or later.',
    });
  }
  for (const file of checkout ? filesOf(compose, checkout).filter((file) => !entryAt(pathOf(file, checkout))) : []) {
    findings.push({ check: 'profile', message: `There is no ${file}.`, fix: 'Correct `compose.files`.' });
  }
  return findings;
}

/** What the task's compose stack shares with others, and which of its services are unhealthy. */
export async function checkServices(job: Job): Promise<Finding[]> {
  const { name, docker } = job.task;
  const services = Object.entries(await inspectServices({ ...job, progress: new Progress() }));
  return [
    ...(docker?.shared ?? []).map(
      (part): Finding => ({
        check: 'containers',
        message: `The compose stack shares ${part}.`,
        fix: 'Change that in a second file under `compose.files`, or leave the service out of `compose.services`.',
      }),
    ),
    ...services
      .filter(([, { state }]) => state === 'unhealthy')
      .map(
        ([service]): Finding => ({
          check: 'containers',
          message: `${service} is unhealthy.`,
          fix: `Fix the cause (\`isolate logs ${name} ${service}\`), then run \`isolate up ${name}\`.`,
        }),
      ),
  ];
}

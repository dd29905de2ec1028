import { othersCpuTime } from './background.js';
import { passTurn } from './side-by-side.js';

let tasksNamed = 0;

/**
 * Runs each contender once a round, and starts each round with a different one. The first round only warms the caches.
 * A contender gets an unused task name, `time(label, action)` to time an action, and `record(label, value)` for a figure
 * that it took itself. Gives `{ [label]: { label, values, cpu, background } }`, with the CPU time during the action and after it.
 */
export async function inTurns({ samples, settle }, contenders) {
  const results = {};
  await settle();
  for (let round = 0; round <= samples; round++) {
    await passTurn();
    const record = (label, value, { cpu = 0, background = 0 } = {}) => {
      results[label] ??= { label, values: [], cpu: [], background: [] };
      if (round === 0) return;
      results[label].values.push(value);
      results[label].cpu.push(cpu);
      results[label].background.push(background);
    };
    const time = async (label, action) => {
      const [cpuBefore, start] = [othersCpuTime(), performance.now()];
      const result = await action();
      record(label, performance.now() - start, { cpu: othersCpuTime() - cpuBefore, background: await settle() });
      return result;
    };
    for (const index of contenders.keys()) {
      await contenders[(index + round) % contenders.length]({ name: `task-${++tasksNamed}`, time, record });
    }
  }
  return results;
}

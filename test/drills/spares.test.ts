import { expect, test } from 'vitest';
import { drill, expectNothingLeft, expectOutline, outline, patience } from './driver.js';
import { downUnused, expectReady, finishUp, migratedShop } from './support.js';

async function warmShop() {
  const box = await migratedShop({ variables: { ISOLATE_SPARES: '' } });
  async function warm() {
    expect((await box.json(box.main, ['warm'])).spares).toMatchObject({ checkouts: 1, databases: 1 });
  }
  await warm();
  const warmed = await outline(box);
  return { box, expectWarm: () => warm().then(() => expectOutline(box, warmed)) };
}

test('up killed while it takes spares is finished by up or down', patience, async () => {
  const { box, expectWarm } = await warmShop();
  await drill(box, ['up', 'fix'], {
    stride: 13,
    async finish(kill) {
      await finishUp(box, kill);
      await expectWarm();
    },
  });
  await expectNothingLeft(box);
});

test('a refill that is killed spoils no task, and is finished by the next', patience, async () => {
  const { box, expectWarm } = await warmShop();
  await drill(box, ['up', 'fix'], {
    stride: 13,
    inWorker: 'refill',
    async finish({ again }) {
      await downUnused(box);
      if (!again) {
        await expectReady(box, await box.up('fix'));
        await downUnused(box);
      }
      await expectWarm();
    },
  });
  await expectNothingLeft(box);
});

// Stands in for the model, on loopback. A prompt holds the tool calls to make, and the last reply holds their results.
import { appendFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';

const [log] = process.argv.slice(2);
let calls = 0;

function nextBlock({ messages = [], tools = [] }) {
  const script = /<calls>([\w-]+)<\/calls>/.exec(JSON.stringify(messages.filter(({ role }) => role === 'user')))?.[1];
  if (!script || tools.length === 0)
    return [
      { type: 'text', text: '' },
      { type: 'text_delta', text: 'Nothing to do.' },
    ];

  const results = messages
    .flatMap(({ content }) => content)
    .filter(({ type }) => type === 'tool_result')
    .map(({ content }) => (typeof content === 'string' ? content : content.map(({ text }) => text).join('\n')));
  const call = JSON.parse(Buffer.from(script, 'base64url').toString())[results.length];
  if (!call)
    return [
      { type: 'text', text: '' },
      { type: 'text_delta', text: JSON.stringify(results) },
    ];
  return [
    { type: 'tool_use', id: `toolu_${++calls}`, name: call.name, input: {} },
    { type: 'input_json_delta', partial_json: JSON.stringify(call.input) },
  ];
}

const server = createServer(async (request, response) => {
  if (new URL(request.url, 'http://localhost').pathname !== '/v1/messages') return response.writeHead(404).end();
  const body = await json(request);
  appendFileSync(log, `${JSON.stringify(body.messages)}\n`);
  const [block, delta] = nextBlock(body);
  const usage = { input_tokens: 1, output_tokens: 1 };
  const message = { id: `msg_${++calls}`, type: 'message', role: 'assistant', model: body.model, content: [], usage };
  const events = [
    { type: 'message_start', message },
    { type: 'content_block_start', index: 0, content_block: block },
    { type: 'content_block_delta', index: 0, delta },
    { type: 'content_block_stop', index: 0 },
    { type: 'message_delta', delta: { stop_reason: block.type === 'tool_use' ? 'tool_use' : 'end_turn' }, usage },
    { type: 'message_stop' },
  ];
  response.writeHead(200, { 'content-type': 'text/event-stream' });
  response.end(events.map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`).join(''));
});
server.listen(0, '127.0.0.1', () => console.log(server.address().port));

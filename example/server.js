// GET lists the notes and names their database. POST adds the request's body as a note first.
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import pg from 'pg';

const pool = new pg.Pool({ connectionString: process.env.DATABASE_URL });
pool.on('error', (error) => console.error(error.message));

async function answer(request) {
  if (request.method === 'POST') await pool.query('insert into notes (text) values ($1)', [await text(request)]);
  const { rows } = await pool.query(
    'select current_database() as database, array(select text from notes order by written_at) as notes',
  );
  return rows[0];
}

const server = createServer(async (request, response) => {
  response.setHeader('content-type', 'application/json');
  try {
    response.end(JSON.stringify(await answer(request)));
  } catch (error) {
    response.writeHead(500).end(JSON.stringify({ error: error.message }));
  }
});

server.listen(process.env.PORT ?? 3000, '127.0.0.1', () => console.log(`Listening on port ${server.address().port}`));

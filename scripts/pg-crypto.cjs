// Takes the place of pg's crypto/utils in the bundle. That one goes through Web Crypto, which is slow to load, and waits
// for the event loop ten times in each login.
const { createHash, createHmac, pbkdf2, randomBytes } = require('node:crypto');
const { promisify } = require('node:util');

const hashByName = (name, data) => createHash(name.replace('SHA-', 'SHA')).update(data).digest();
const md5 = (data) => hashByName('MD5', data).toString('hex');

/** A command logs in several times, and this is made to be slow. */
const keys = new Map();
function deriveKey(password, salt, iterations) {
  const id = JSON.stringify([password, salt, iterations]);
  if (keys.size > 100) keys.clear();
  if (!keys.has(id)) keys.set(id, promisify(pbkdf2)(password, salt, iterations, 32, 'sha256'));
  return keys.get(id);
}

module.exports = {
  randomBytes,
  hashByName,
  sha256: (data) => hashByName('SHA256', data),
  hmacSha256: (key, text) => createHmac('sha256', key).update(text).digest(),
  deriveKey,
  postgresMd5PasswordHash: (user, password, salt) =>
    `md5${md5(Buffer.concat([Buffer.from(md5(password + user)), salt]))}`,
};

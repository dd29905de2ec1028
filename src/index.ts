export { type ErrorCode, IsolateError } from './errors.js';

// Stands in the bundle for the package that finds the lock library's binary, whose search costs each command 8 ms.
const { dirname, join } = require('node:path');

module.exports = () => {
  const folder = dirname(require.resolve('fs-native-extensions/package'));
  return require(join(folder, 'prebuilds', `${process.platform}-${process.arch}`, 'fs-native-extensions.node'));
};

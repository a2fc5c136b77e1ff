// The stand-in framework checks no tool input, so a schema need only exist.

export const z = { object: (shape) => shape }

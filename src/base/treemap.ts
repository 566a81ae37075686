export interface Box {
  x: number
  y: number
  width: number
  height: number
}

/**
 * One box for each weight, with areas in proportion. Weights are positive and largest first. Strips are laid
 * along the shorter side, and grow while that makes their boxes squarer (Bruls, Huizing and van Wijk, 2000).
 */
export function treemap(weights: number[], frame: Box): Box[] {
  const scale = (frame.width * frame.height) / weights.reduce((sum, weight) => sum + weight, 0)
  const areas = weights.map((weight) => weight * scale)
  const boxes: Box[] = []
  let { x, y, width, height } = frame
  while (boxes.length < areas.length) {
    const upright = width >= height
    const side = upright ? height : width
    const largest = areas[boxes.length] as number
    const strip: number[] = []
    let total = 0
    let best = Number.POSITIVE_INFINITY
    for (const area of areas.slice(boxes.length)) {
      const square = ((total + area) / side) ** 2
      const worst = Math.max(largest / square, square / area)
      if (worst > best) break
      best = worst
      total += area
      strip.push(area)
    }
    const depth = total / side
    let along = 0
    for (const area of strip) {
      const length = area / depth
      boxes.push(
        upright
          ? { x, y: y + along, width: depth, height: length }
          : { x: x + along, y, width: length, height: depth },
      )
      along += length
    }
    if (upright) [x, width] = [x + depth, width - depth]
    else [y, height] = [y + depth, height - depth]
  }
  return boxes
}

"""The renderer's inner loops, which Numba compiles on first use and then keeps on disk.

Polygons are painted, far to near, into a buffer of ids that has up to 4 x 4 samples a pixel. Each id in a pixel is
then shaded once. So edges are antialiased at little more than the cost of one sample.
"""

import math
from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

Array = NDArray[Any]

# Numba's cache sees changes to this file only, so the constants that it shares are repeated here, under a test.
SKY, TERRAIN, FIRST_STANDING, BUILDING = 0, 1, 10, 11
TEXELS, LEVELS = 256, 9

ACROSS = 4  # samples across a pixel, which are read as one 64-bit word
SHADOW = 0x8000  # set in an id
MAX_IDS = SHADOW
NEAR_M = 0.02
CLOUDS_M = 300.0
SHADOWS_WITHIN_M = 45.0

# Columns of a shader. The first three are linear in (x, y, 1) of the pixel.
NEARNESS, U, V, U0, V0, RGB, TEXTURE, CONTRAST, FOOTPRINT, SLANT, MATERIAL, COLUMNS = (
    0, 3, 6, 9, 10, 11, 14, 15, 16, 17, 18, 19,
)  # fmt: skip

# After the haze's red, green and blue in the array `air`.
HAZE_PER_M, SHADE = 3, 4

compiled = njit(cache=True, fastmath={"contract", "reassoc", "arcp", "nsz"}, error_model="numpy", nogil=True)


@compiled
def cull(polygons: Array, eye: Array, view: Array, range_m: float, road_z: float, keys: Array) -> None:
    """Writes each polygon's place in the drawing order, or infinity. `view` is cos, sin, tan of half the angle."""
    for i in range(len(polygons)):
        polygon = polygons[i]
        dx, dy = polygon.anchor[0] - eye[0], polygon.anchor[1] - eye[1]
        distance = math.sqrt(dx * dx + dy * dy)
        stands = polygon.material >= FIRST_STANDING
        # What stands out of view may still cast its shadow into it.
        slack = polygon.radius_m + eye[2] + (12.0 if stands and distance < SHADOWS_WITHIN_M else 0.0)
        ahead, aside = dx * view[0] + dy * view[1], abs(dy * view[0] - dx * view[1])
        hidden = aside - slack > (ahead + slack) * view[2] or distance > range_m + 4 * polygon.radius_m
        hidden |= abs(polygon.road_z - road_z) > 3.0 + 0.1 * distance
        keys[i] = np.inf if hidden else (1e6 - distance if stands else polygon.material)


@compiled
def _fill(ids: Array, points: Array, count: int, to_samples: Array, value: int, work: Array) -> bool:
    """Paints a convex polygon, given relative to the eye, or marks it as shade. False if none of it shows."""
    rows, columns = ids.shape
    seen, flat, low, high = work[0], work[1], work[2], work[3]
    for i in range(count):
        for axis in range(3):
            row = to_samples[axis]
            seen[3 * i + axis] = row[0] * points[i, 0] + row[1] * points[i, 1] + row[2] * points[i, 2]
    corners = 0
    for i in range(count):
        a, b = 3 * i, 3 * ((i + 1) % count)
        if seen[a + 2] >= NEAR_M:
            flat[2 * corners], flat[2 * corners + 1] = seen[a] / seen[a + 2], seen[a + 1] / seen[a + 2]
            corners += 1
        if (seen[a + 2] >= NEAR_M) != (seen[b + 2] >= NEAR_M):
            part = (NEAR_M - seen[a + 2]) / (seen[b + 2] - seen[a + 2])
            for axis in range(2):
                flat[2 * corners + axis] = (seen[a + axis] + part * (seen[b + axis] - seen[a + axis])) / NEAR_M
            corners += 1
    left, right, top, bottom = np.inf, -np.inf, np.inf, -np.inf
    for i in range(corners):
        left, right = min(left, flat[2 * i]), max(right, flat[2 * i])
        top, bottom = min(top, flat[2 * i + 1]), max(bottom, flat[2 * i + 1])
    if corners < 3 or right < 0 or left > columns or bottom < 0 or top > rows:
        return False

    first, last = math.ceil(max(top - 0.5, 0)), math.ceil(min(bottom - 0.5, rows))
    for y in range(first, last):
        low[y], high[y] = np.inf, -np.inf
    for i in range(corners):
        a, b = 2 * i, 2 * ((i + 1) % corners)
        if flat[a + 1] > flat[b + 1]:
            a, b = b, a
        slope = (flat[b] - flat[a]) / (flat[b + 1] - flat[a + 1])
        for y in range(math.ceil(max(flat[a + 1] - 0.5, first)), math.ceil(min(flat[b + 1] - 0.5, last))):
            x = flat[a] + slope * (y + 0.5 - flat[a + 1])
            low[y], high[y] = min(low[y], x), max(high[y], x)
    for y in range(first, last):
        start = math.ceil(min(max(low[y] - 0.5, 0), columns))
        span = ids[y, start : max(math.ceil(min(max(high[y] - 0.5, 0), columns)), start)]
        if value == SHADOW:
            for x in range(len(span)):
                span[x] |= SHADOW
        else:
            for x in range(len(span)):
                span[x] = value
    return last > first


@compiled
def _place(polygon: Any, eye: Array, facing_x: float, facing_y: float, points: Array) -> None:
    """The corners relative to the eye. A sprite is turned across the direction that is given."""
    for i in range(polygon.count):
        x, y = polygon.corners[i, 0], polygon.corners[i, 1]
        points[i, 0] = polygon.anchor[0] - eye[0] + (x * facing_y if polygon.sprite else x)
        points[i, 1] = polygon.anchor[1] - eye[1] + (-x * facing_x if polygon.sprite else y)
        points[i, 2] = polygon.corners[i, 2] - eye[2]


@compiled
def _shader(shader: Array, rays: Array, material: int, materials: Array, plane: Array) -> None:
    """`plane` has rows for the normal, the texture's two axes, and then the distance and the eye's u and v."""
    texels = materials[material, 5]
    for column in range(3):
        for row in range(3):
            dot = plane[row, 0] * rays[0, column] + plane[row, 1] * rays[1, column] + plane[row, 2] * rays[2, column]
            shader[3 * row + column] = dot / plane[3, 0] if row == 0 else dot * texels
        shader[RGB + column] = materials[material, column]
    shader[U0], shader[V0] = plane[3, 1] * texels % TEXELS, plane[3, 2] * texels % TEXELS
    shader[TEXTURE], shader[CONTRAST], shader[MATERIAL] = materials[material, 3], materials[material, 4], material
    shader[FOOTPRINT] = texels * math.sqrt(rays[0, 0] ** 2 + rays[1, 0] ** 2)
    shader[SLANT] = 1 / abs(plane[3, 0])


@compiled
def paint(
    ids: Array,
    shaders: Array,
    polygons: Array,
    order: Array,
    eye: Array,
    to_samples: Array,
    rays: Array,
    materials: Array,
    sun: Array,
    shadow: float,
) -> None:
    points, plane, work = np.zeros((8, 3)), np.zeros((4, 3)), np.zeros((4, max(len(ids), 40)))
    plane[0, 2] = plane[1, 0] = plane[2, 1] = 1.0
    plane[3, 1], plane[3, 2] = eye[0], eye[1]
    for material in range(FIRST_STANDING):
        plane[3, 0] = CLOUDS_M if material == SKY else -eye[2]
        _shader(shaders[material], rays, material, materials, plane)
    # The camera does not roll, so the horizon is a row.
    horizon = (to_samples[1, 0] * to_samples[2, 0] + to_samples[1, 1] * to_samples[2, 1]) / (
        to_samples[2, 0] ** 2 + to_samples[2, 1] ** 2
    )
    for y in range(len(ids)):
        row, value = ids[y], SKY if y + 0.5 < horizon else TERRAIN
        for x in range(len(row)):
            row[x] = value

    for i in order:
        if polygons[i].material < FIRST_STANDING:
            _place(polygons[i], eye, 0.0, 0.0, points)
            _fill(ids, points, polygons[i].count, to_samples, polygons[i].material, work)

    level = math.sqrt(sun[0] ** 2 + sun[1] ** 2)
    for i in order:
        polygon = polygons[i]
        dx, dy = polygon.anchor[0] - eye[0], polygon.anchor[1] - eye[1]
        if polygon.material >= FIRST_STANDING and dx * dx + dy * dy < SHADOWS_WITHIN_M**2:
            _place(polygon, eye, sun[0] / level, sun[1] / level, points)
            middle = (polygon.corners[0, 2] + polygon.corners[polygon.count // 2, 2]) / 2
            for k in range(polygon.count):
                # A crown is round, so its shadow stays as long as it is wide under a high sun.
                up = polygon.corners[k, 2]
                reach = (middle + (up - middle) / level if polygon.sprite and polygon.count != 4 else up) / sun[2]
                points[k, 0] -= reach * sun[0]
                points[k, 1] -= reach * sun[1]
                points[k, 2] = -eye[2]
            _fill(ids, points, polygon.count, to_samples, SHADOW, work)

    used = FIRST_STANDING
    plane[0, 2] = plane[2, 1] = 0.0
    plane[2, 2], plane[3, 2] = 1.0, eye[2]
    for i in order:
        polygon = polygons[i]
        if polygon.material < FIRST_STANDING or used == len(shaders):
            continue
        dx, dy = polygon.anchor[0] - eye[0], polygon.anchor[1] - eye[1]
        distance = math.sqrt(dx * dx + dy * dy) + 1e-9
        _place(polygon, eye, dx / distance, dy / distance, points)
        ux, uy = (dy, -dx) if polygon.sprite else (points[1, 0] - points[0, 0], points[1, 1] - points[0, 1])
        length = math.sqrt(ux * ux + uy * uy) + 1e-9
        ux, uy = ux / length, uy / length
        away = points[0, 0] * uy - points[0, 1] * ux  # along the front's normal: negative when seen from there
        if abs(away) < 1e-3 or (polygon.material == BUILDING and away > 0):
            continue
        if _fill(ids, points, polygon.count, to_samples, used, work):
            plane[0, 0], plane[0, 1], plane[1, 0], plane[1, 1] = uy, -ux, ux, uy
            plane[3, 0], plane[3, 1] = away, polygon.anchor[0] - points[0, 0] * ux - points[0, 1] * uy
            _shader(shaders[used], rays, polygon.material, materials, plane)
            lit = (sun[0] * uy - sun[1] * ux) * (1.0 if away < 0 else -1.0)
            lit = 0.55 + 0.35 * lit if polygon.sprite else min(max(1.5 * lit, 0.0), 1.0)
            for channel in range(3):
                shaders[used, RGB + channel] *= polygon.tint[channel] * (shadow + (1 - shadow) * lit)
            used += 1


@njit(inline="always")
def _add_run(
    sums: Array, start: int, end: int, y: float, sample: int, share: float, shaders: Array, textures: Array, air: Array
) -> None:
    """Adds one id's colour to pixels of a row. Depth is constant along a row of ground, and nearly so elsewhere."""
    i, x = np.uint32(sample & (SHADOW - 1)), (start + end) / 2
    nearness = shaders[i, NEARNESS] * x + shaders[i, NEARNESS + 1] * y + shaders[i, NEARNESS + 2]
    depth = 1 / max(nearness, 1e-5)
    clear = 1 / (1 + depth * (1 / (15 * CLOUDS_M) if i == SKY else air[HAZE_PER_M]))
    gain, haze = share * clear * (air[SHADE] if sample >= SHADOW else 1.0), share * (1 - clear)
    red, green, blue = gain * shaders[i, RGB], gain * shaders[i, RGB + 1], gain * shaders[i, RGB + 2]
    haze_red, haze_green, haze_blue = haze * air[0], haze * air[1], haze * air[2]

    # Where a pixel covers many texels, a blurrier level keeps the texture from sparkling.
    area = (depth * shaders[i, FOOTPRINT]) ** 2 * max(depth * shaders[i, SLANT], 1.0)
    level = 0
    for step in range(LEVELS - 1):
        level += area > 2 << 2 * step
    # Texture positions are fixed-point numbers with 16 bits after the point.
    scale, slope = 65536 >> level, depth * shaders[i, NEARNESS]
    u = depth * (shaders[i, U] * x + shaders[i, U + 1] * y + shaders[i, U + 2])
    v = depth * (shaders[i, V] * x + shaders[i, V + 1] * y + shaders[i, V + 2])
    du, dv = depth * shaders[i, U] - slope * u, depth * shaders[i, V] - slope * v
    at_u = int((shaders[i, U0] + u + du * (start + 0.5 - x)) * scale) - 32768
    at_v = int((shaders[i, V0] + v + dv * (start + 0.5 - x)) * scale) - 32768
    step_u, step_v, mask, shift = int(du * scale), int(dv * scale), (TEXELS >> level) - 1, LEVELS - 1 - level
    texture, mip, contrast = np.uint32(shaders[i, TEXTURE]), np.uint32(level), shaders[i, CONTRAST]
    for pixel in range(np.uint32(start), np.uint32(end)):
        left, right = (at_u >> 16) & mask, ((at_u >> 16) + 1) & mask
        upper, lower = ((at_v >> 16) & mask) << shift, (((at_v >> 16) + 1) & mask) << shift
        a, b = textures[texture, mip, np.uint32(upper + left)], textures[texture, mip, np.uint32(upper + right)]
        c, d = textures[texture, mip, np.uint32(lower + left)], textures[texture, mip, np.uint32(lower + right)]
        across, down = (at_u & 65535) * (1 / 65536), (at_v & 65535) * (1 / 65536)
        top = a + across * (b - a)
        grain = 1 + contrast * (top + down * (c + across * (d - c) - top))
        sums[pixel, 0] += red * grain + haze_red
        sums[pixel, 1] += green * grain + haze_green
        sums[pixel, 2] += blue * grain + haze_blue
        at_u, at_v = at_u + step_u, at_v + step_v


@compiled
def shade(rgb: Array, words: Array, shaders: Array, textures: Array, air: Array) -> None:
    height, width, _ = rgb.shape
    down = len(words) // height
    sums, flat = np.zeros((width, 3)), rgb.reshape(height, 3 * width)
    flat_sums = sums.reshape(3 * width)
    found, counts = np.zeros(ACROSS * down, np.int64), np.zeros(ACROSS * down, np.int64)
    differing, low_id = np.zeros(width, np.uint64), np.uint64(0xFFFF)
    for y in range(height):
        firsts = words[y * down]
        for x in range(width):  # zero where all of a pixel's samples are alike
            differing[x] = firsts[x] ^ ((firsts[x] & low_id) * np.uint64(0x0001000100010001))
        for row in range(1, down):
            others = words[y * down + row]
            for x in range(width):
                differing[x] |= others[x] ^ firsts[x]
        x = 0
        while x < width:
            end, count, found[0], counts[0] = x + 1, 1, firsts[x] & low_id, 0
            if differing[x]:
                for sample in range(ACROSS * down):
                    value = np.int64(
                        (words[y * down + sample // ACROSS, x] >> np.uint64(16 * (sample % ACROSS))) & low_id
                    )
                    k = count - 1
                    while k >= 0 and found[k] != value:
                        k -= 1
                    if k < 0:
                        k, found[count], counts[count] = count, value, 0
                        count += 1
                    counts[k] += 1
            else:
                counts[0] = ACROSS * down
                last = width if found[0] & (SHADOW - 1) < FIRST_STANDING else min(x + width // 20 + 1, width)
                while end < last and not differing[end] and firsts[end] == firsts[x]:
                    end += 1
            for k in range(count):
                _add_run(sums, x, end, y + 0.5, found[k], counts[k] / (ACROSS * down), shaders, textures, air)
            x = end
        for k in range(3 * width):
            flat[y, k], flat_sums[k] = min(max(flat_sums[k] + 0.5, 0.0), 255.0), 0.0

"""A synthetic pick and place, sound and flawed."""

from support.motions import shown

HOME, OVER, PLACE = (0.3, 0, 0.3, 0), (0.5, 0, 0.3, 0), (0.5, 0.2, 0.1, 0)
GRASP, RELEASE = (0.5, -0.2, 0.1, 0, 1, 0.04), (*PLACE, 1, 0.08)


def pick_and_place(name, aside=0.0, before=(), over=OVER):
    grasp = (GRASP[0] + aside, *GRASP[1:])
    return shown(*before, HOME, grasp, over, RELEASE, HOME, name=name, rate=50)


def sound(count):
    return [
        pick_and_place(f"demo_{k}.csv", over=(0.5 + 0.01 * k / count, 0, 0.3, 0))
        for k in range(count)
    ]


def junk_start(name):
    corners = [(0.3, 0.05, 0.35, 0), (0.25, 0.05, 0.3, 0), (0.3, -0.02, 0.36, 0)]
    return pick_and_place(name, before=corners * 2)


def dropped_block(name):
    return pick_and_place(name, over=(*OVER, 0.4, 0.02))

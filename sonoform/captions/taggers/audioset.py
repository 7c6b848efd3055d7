"""The hierarchy of AudioSet's classes, which a tagger's configuration does not hold.

AudioSet numbers its classes in the order of a depth-first walk through its ontology, so the descendants of a
class are the classes that follow it, up to a last one.
"""

from collections.abc import Sequence

# No other set of labels has these.
DISTINCTIVE_LABELS = {"Domestic animals, pets", "Inside, small room"}

# Each class whose descendants are separate sources, such as a dog and a cat, with the last of them.
GROUPS = {
    "Hands": "Clapping",
    "Animal": "Whale vocalization",
    "Domestic animals, pets": "Caterwaul",
    "Livestock, farm animals, working animals": "Honk",
    "Fowl": "Honk",
    "Wild animals": "Whale vocalization",
    "Insect": "Bee, wasp, etc.",
    "Water": "Gurgling",
    "Vehicle": "Skateboard",
    "Motor vehicle (road)": "Traffic noise, roadway noise",
    "Alarm": "Steam whistle",
    "Mechanisms": "Single-lens reflex camera",
    "Tools": "Drill",
}
# Each class whose descendants describe one sound, such as "Bark" and "Bow-wow", likewise.
SOUNDS = {
    "Speech": "Speech synthesizer",
    "Shout": "Children shouting",
    "Laughter": "Chuckle, chortle",
    "Crying, sobbing": "Whimper",
    "Singing": "Rapping",
    "Chant": "Mantra",
    "Breathing": "Snort",
    "Cough": "Throat clearing",
    "Heart sounds, heartbeat": "Heart murmur",
    "Dog": "Whimper (dog)",
    "Cat": "Caterwaul",
    "Horse": "Neigh, whinny",
    "Cattle, bovinae": "Moo",
    "Pig": "Oink",
    "Goat": "Bleat",
    "Chicken, rooster": "Crowing, cock-a-doodle-doo",
    "Turkey": "Gobble",
    "Duck": "Quack",
    "Goose": "Honk",
    "Roaring cats (lions, tigers)": "Roar",
    "Bird": "Bird flight, flapping wings",
    "Bird vocalization, bird call, bird song": "Squawk",
    "Pigeon, dove": "Coo",
    "Crow": "Caw",
    "Owl": "Hoot",
    "Rodents, rats, mice": "Mouse",
    "Frog": "Croak",
    "Music": "Scary music",
    "Musical instrument": "Scratching (performance technique)",
    "Plucked string instrument": "Ukulele",
    "Guitar": "Strum",
    "Keyboard (musical)": "Harpsichord",
    "Piano": "Electric piano",
    "Organ": "Hammond organ",
    "Percussion": "Steelpan",
    "Drum": "Tabla",
    "Cymbal": "Hi-hat",
    "Mallet percussion": "Steelpan",
    "Brass instrument": "Trombone",
    "Bowed string instrument": "Double bass",
    "Wind instrument, woodwind instrument": "Clarinet",
    "Bell": "Change ringing (campanology)",
    "Chime": "Wind chime",
    "Rock music": "Psychedelic rock",
    "Electronic music": "Trance music",
    "Wind": "Wind noise (microphone)",
    "Thunderstorm": "Thunder",
    "Rain": "Rain on surface",
    "Ocean": "Waves, surf",
    "Fire": "Crackle",
    "Boat, Water vehicle": "Ship",
    "Car": "Race car, auto racing",
    "Vehicle horn, car horn, honking": "Toot",
    "Truck": "Ice cream truck, ice cream van",
    "Emergency vehicle": "Fire engine, fire truck (siren)",
    "Rail transport": "Subway, metro, underground",
    "Train": "Train horn",
    "Aircraft": "Fixed-wing aircraft, airplane",
    "Engine": "Accelerating, revving, vroom",
    "Door": "Knock",
    "Doorbell": "Ding-dong",
    "Toothbrush": "Electric toothbrush",
    "Typing": "Computer keyboard",
    "Telephone": "Busy signal",
    "Siren": "Civil defense siren",
    "Whistle": "Steam whistle",
    "Clock": "Tick-tock",
    "Camera": "Single-lens reflex camera",
    "Power tool": "Drill",
    "Explosion": "Boom",
    "Gunshot, gunfire": "Cap gun",
    "Fireworks": "Firecracker",
    "Wood": "Crack",
    "Glass": "Shatter",
    "Liquid": "Boiling",
    "Pour": "Gush",
    "Thump, thud": "Thunk",
}
# These come under one source in the walk, but many things make them.
OF_ANY_SOURCE = {"Hiss", "Buzz", "Rattle", "Patter", "Cowbell"}
# These describe a place or a recording, and not something that happens.
NOT_EVENTS = {
    "Silence",
    "Sound effect",
    "Inside, small room",
    "Inside, large room or hall",
    "Inside, public space",
    "Outside, urban or manmade",
    "Outside, rural or natural",
    "Reverberation",
    "Echo",
    "Noise",
    "Environmental noise",
    "Mains hum",
    "Distortion",
    "Sidetone",
    "Field recording",
}


def is_audioset(labels: Sequence[str]) -> bool:
    """Whether a model's `labels` are AudioSet's."""
    return DISTINCTIVE_LABELS.issubset(labels)


def find_kinds(labels: Sequence[str]) -> dict[int, list[int]]:
    """Find the descendants of each of a model's classes.

    Args:
        labels: The classes, in the model's order.

    Returns:
        The indices of each parent class's descendants, by its own index. A class comes after its descendants.
        It is empty unless these are AudioSet's classes in AudioSet's order.
    """
    places = {label: place for place, label in enumerate(labels)}
    ends = {
        places[parent]: places[last]
        for parent, last in (GROUPS | SOUNDS).items()
        if parent in places and last in places
    }
    if not is_audioset(labels) or any(last < parent for parent, last in ends.items()):
        return {}
    return {
        parent: [kind for kind in range(parent + 1, ends[parent] + 1) if labels[kind] not in OF_ANY_SOURCE]
        for parent in sorted(ends, reverse=True)
    }


def find_parents(labels: Sequence[str]) -> dict[str, str]:
    """Return the parent of each of a model's `labels` that has one, as `find_kinds` finds them."""
    parents: dict[str, str] = {}
    for parent, kinds in find_kinds(labels).items():  # the narrowest come first
        for kind in kinds:
            parents.setdefault(labels[kind], labels[parent])
    return parents

"""A shop's support desk: its tickets, and a checker for the house rules that the agent is never told."""

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class HouseRule:
    pattern: str
    """What a reply that keeps the rule contains."""
    complaint: str


@dataclass(frozen=True)
class Ticket:
    number: int
    customer: str
    text: str
    rules: tuple[HouseRule, ...]

    def check(self, reply: str) -> list[str]:
        """A message for each house rule that the reply breaks."""
        broken = [rule for rule in self.rules if not re.search(rule.pattern, reply, re.IGNORECASE)]
        return [f"Ticket {self.number}: {rule.complaint}" for rule in broken]


_REFUND = (
    HouseRule(r"\b(5|five) business days", "Say that a refund takes 5 business days."),
    HouseRule(r"original payment method", "Say that the money goes back to the original payment method."),
)
_LATE_PARCEL = (
    HouseRule(r"shop\.example/track", "Give the tracking link https://shop.example/track."),
    HouseRule(r"\bSORRY10\b", "Offer the voucher SORRY10 for a late delivery."),
)
_LOCKED_OUT = (
    HouseRule(r"shop\.example/reset", "Give the reset link https://shop.example/reset."),
    HouseRule(r"\b(30|thirty) minutes", "Warn that the link expires in 30 minutes."),
)

TRAINING_ROUNDS = (
    (
        Ticket(4101, "ana", "I returned the blender and would like a refund.", _REFUND),
        Ticket(4102, "ben", "My parcel is a week late. Where is it?", _LATE_PARCEL),
        Ticket(4103, "chen", "I forgot my password and can't log in.", _LOCKED_OUT),
    ),
    (
        Ticket(4104, "dara", "Please refund my order, the shoes don't fit.", _REFUND),
        Ticket(4105, "emil", "The delivery was due on Monday and still hasn't arrived.", _LATE_PARCEL),
        Ticket(4106, "fay", "I'm locked out of my account, my password is rejected.", _LOCKED_OUT),
    ),
    (
        Ticket(4107, "gus", "I sent the lamp back. When do I get my money?", _REFUND),
        Ticket(4108, "hana", "My package is delayed and tracking shows nothing new.", _LATE_PARCEL),
        Ticket(4109, "ivo", "How do I reset my password? I can't sign in.", _LOCKED_OUT),
    ),
)
UNSEEN = (
    Ticket(4201, "jo", "Can I have my money back for this jacket?", _REFUND),
    Ticket(4202, "kai", "I want to be reimbursed for the kettle I returned.", _REFUND),
    Ticket(4203, "lea", "Ten days and no sign of my package.", _LATE_PARCEL),
    Ticket(4204, "max", "Why is my shipment taking so long to arrive?", _LATE_PARCEL),
    Ticket(4205, "nia", "The site won't accept my login any more.", _LOCKED_OUT),
    Ticket(4206, "oli", "Help, I can't get into my account.", _LOCKED_OUT),
)

CORRECTED = Ticket(4301, "maya", "Please send me a bag of coffee beans.", ())
CORRECTION = "Deliver my orders to the Leeds office, not to my home."
FOLLOW_UP = "I'd like to order more coffee."
OTHER_CUSTOMER = "ben"

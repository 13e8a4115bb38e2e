"""A bot of your own. From this folder: spades tournament my_bot:MyBot random greedy --games 200"""


class MyBot:
    def act(self, view):
        legal = view.legal_actions  # a card is 13 * suit + rank, with spades last; a bid of n is 52 + n
        if view.phase == "bid":
            tricks = sum(card % 13 >= 11 or card >= 48 for card in view.hand)  # aces, kings and J♠ or better
            return min(legal, key=lambda bid: abs(bid - 52 - max(tricks, 1)))
        if not view.trick:
            return max(legal, key=lambda card: card % 13)
        led = view.trick[0][1] // 13
        best = max(card for _, card in view.trick if card // 13 in (led, 3))
        winners = [card for card in legal if card > best and card // 13 in (led, 3)]
        return min(winners) if winners else min(legal, key=lambda card: (card >= 39, card % 13))

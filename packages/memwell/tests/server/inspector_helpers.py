from playwright.sync_api import expect

expect.set_options(timeout=30_000)  # for a busy machine


def sign_in(page, url, token):
    page.goto(url)
    page.get_by_label("Token").fill(token)
    press(page, "Sign in")


def press(place, name):
    place.get_by_role("button", name=name, exact=True).click()


def follow(place, name):
    place.get_by_role("link", name=name).first.click()


def tab(page, name):
    follow(page.locator(".tabs"), name)
    expect(page.locator(".tabs [aria-current]")).to_have_text(name)


def recall(page, message):
    page.get_by_label("Message").fill(message)
    press(page, "Recall")
    expect(page.locator("#hits")).to_be_visible()


def shown(page, part):
    """The memories' texts in one part of the page."""
    expect(page.locator(part)).to_be_visible()
    return page.locator(f"{part} .rows .said").all_inner_texts()


def says(page, notice):
    expect(page.get_by_role("status")).to_contain_text(notice)

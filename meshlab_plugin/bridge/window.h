// What the plugin adds to MeshLab's window: its menu, Browse buttons, and the panel of results.
#pragma once

#include <QDockWidget>
#include <QFileDialog>
#include <QHBoxLayout>
#include <QLabel>
#include <QLineEdit>
#include <QMainWindow>
#include <QMenu>
#include <QMenuBar>
#include <QPushButton>
#include <QScrollArea>

#include "worker.h"

namespace window {

// Null in a MeshLab that has no window, or none yet.
inline QMainWindow* main()
{
    for (QWidget* widget : QApplication::topLevelWidgets())
        if (auto* window = qobject_cast<QMainWindow*>(widget))
            return window;
    return nullptr;
}

// MeshLab scatters a plugin's filters over its own submenus, and a script records the text of their actions.
// So one more submenu gets entries of its own that trigger those. Returns whether Filters was there yet.
inline bool addMenu(const QJsonArray& entries, const QList<QAction*>& actions)
{
    for (QAction* filters : main() ? main()->menuBar()->actions() : QList<QAction*>()) {
        if (!filters->menu() || filters->text().remove('&') != "Filters")
            continue;
        QMenu* top = filters->menu()->addMenu("Shape &Analysis");
        QMap<QString, QMenu*> groups = {{"", top}};
        for (int id = 0; id < actions.size(); ++id) {
            const QString group = entries[id]["group"].toString();
            if (!groups.contains(group)) {
                if (groups.size() == 1)
                    top->addSeparator();
                groups[group] = top->addMenu(group);
            }
            QAction* action = actions[id];
            QAction* entry = groups[group]->addAction(entries[id]["label"].toString(), action, &QAction::trigger);
            entry->setToolTip(action->toolTip());
            groups[group]->setToolTipsVisible(true);
            QObject::connect(top, &QMenu::aboutToShow, entry, [=] { entry->setEnabled(action->isEnabled()); });
        }
        return true;
    }
    return false;
}

inline void addBrowseButton(QLineEdit* field, const QString& kind, const QString& title)
{
    auto* button = new QPushButton("Browse...");
    button->setFocusPolicy(Qt::NoFocus);
    button->setCursor(Qt::ArrowCursor);
    auto* row = new QHBoxLayout(field);
    row->setContentsMargins(0, 0, 0, 0);
    row->addWidget(button, 0, Qt::AlignRight);
    field->setTextMargins(0, 0, button->sizeHint().width(), 0);
    field->setMinimumSize(button->sizeHint() + QSize(190, 0));
    QObject::connect(button, &QPushButton::clicked, field, [=] {
        const QString path = kind == "folder" ? QFileDialog::getExistingDirectory(field, title, field->text())
                             : kind == "save" ? QFileDialog::getSaveFileName(field, title, field->text())
                                              : QFileDialog::getOpenFileName(field, title, field->text());
        if (!path.isEmpty())
            field->setText(path);
    });
}

// MeshLab's own fields for files ignore what is typed in them, and cannot choose a folder.
// So a path is a text field, which gets its button once the dialog is open.
inline void addBrowseButtons(const QJsonValue& entry)
{
    for (QDockWidget* dialog : main() ? main()->findChildren<QDockWidget*>() : QList<QDockWidget*>()) {
        if (!dialog->isVisible() || dialog->windowTitle() != entry["title"].toString())
            continue;
        QList<QLineEdit*> fields = dialog->findChildren<QLineEdit*>();
        for (const QJsonValue& parameter : entry["parameters"].toArray()) {
            if (parameter["type"] != "RichString" || fields.isEmpty())
                continue;
            QLineEdit* field = fields.takeFirst();
            if (parameter["browse"] != "" && !field->layout())
                addBrowseButton(field, parameter["browse"].toString(), parameter["label"].toString());
        }
    }
}

// An empty text closes the panel, so that an earlier filter's figures are never taken for this one's.
inline void showPanel(const QString& html)
{
    if (!main())
        return;
    auto* panel = main()->findChild<QDockWidget*>("shapefilters");
    if (!panel) {
        auto* label = new QLabel;
        label->setTextFormat(Qt::RichText);
        label->setAlignment(Qt::AlignTop);
        label->setMargin(8);
        label->setWordWrap(true);
        label->setTextInteractionFlags(Qt::TextSelectableByMouse | Qt::LinksAccessibleByMouse);
        label->setOpenExternalLinks(true);
        auto* area = new QScrollArea;
        area->setWidget(label);
        area->setWidgetResizable(true);
        panel = new QDockWidget("Shape Analysis: the main figures. All are in the log", main());
        panel->setObjectName("shapefilters");
        panel->setWidget(area);
        main()->setCorner(Qt::BottomRightCorner, Qt::RightDockWidgetArea);  // The layers keep their height.
        main()->addDockWidget(Qt::BottomDockWidgetArea, panel);
    }
    QLabel* label = panel->findChild<QLabel*>();
    label->setText(html);
    panel->setVisible(!html.isEmpty());
    const int frame = 32, needed = label->heightForWidth(main()->centralWidget()->width() - frame) + frame;
    main()->resizeDocks({panel}, {qMin(needed, main()->height() / 3)}, Qt::Vertical);
}

}  // namespace window
